"""Velocities from a CMB map (Gong & Bean 2024), behind the model interface."""

import lzma
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from ksznet.catalog import Catalog, Provenance
from ksznet.errors import InputError
from ksznet.models.base import Prediction
from ksznet.models.trees.features import Features, Filtered, NfwFilter, Scene, level_mismatch, measure
from ksznet.models.trees.regressors import TauLaw, Trees
from ksznet.physics.constants import ARCMIN, Array

_LEVEL_TOLERANCE, _BEAM_TOLERANCE, _PIXEL_TOLERANCE = 1.12, 1.06, 1.25


@dataclass(frozen=True)
class Calibration:
    """By ln M500: the slope of raw prediction on truth, and the scatter [km/s] that is left once it is divided out."""

    log_mass: list[float]
    slope: list[float]
    scatter: list[float]

    def apply(self, raw: Array, m500: Array) -> tuple[Array, Array]:
        slope, scatter = (np.interp(np.log(m500), self.log_mass, table) for table in (self.slope, self.scatter))
        return raw / slope, scatter


@dataclass(frozen=True)
class Condition:
    """One kind of map ("ksz", "noise", "cmb" or "cmb+noise"): its `levels`, and each regressor's calibration on it."""

    levels: list[float]
    calibrations: dict[str, Calibration]


@dataclass(frozen=True)
class MapModel:
    """`name` picks the regressor, "lightgbm" or "tau". The others are the limits of what it was trained on.

    Noise changes how a regressor responds, so a map must match one of the `conditions` that it was calibrated on.
    """

    name: str
    filter: NfwFilter
    trees: Trees | None
    tau_law: TauLaw
    filtered_tau: TauLaw
    conditions: dict[str, Condition]
    beam_arcmin: float
    pixel_arcmin: float
    mass_range: list[float]
    z_range: list[float]

    @property
    def provenance(self) -> Provenance:
        return Provenance("map", self.name, "unbiased")

    @property
    def baseline(self) -> Self:
        return replace(self, name="tau")

    @property
    def needs_apertures(self) -> bool:
        return bool(self.trees and any(name.startswith("aperture") for name in self.trees.features))

    def covers(self, catalog: Catalog) -> Array:
        """Which clusters lie in the range of the training sample. Trees cannot extrapolate."""
        mass, (light, heavy), (near, far) = catalog.require("m500"), self.mass_range, self.z_range
        return (mass > 0.9 * light) & (mass < 2 * heavy) & (catalog.z > 0.5 * near) & (catalog.z < 1.05 * far)

    def predict(self, context: Scene) -> Prediction:
        self.check(context)
        if not self.covers(context.catalog).all():
            raise InputError(
                "some clusters lie outside the masses and redshifts that it was trained on; select with covers()"
            )
        if self.filter not in context.memo:
            context.memo[self.filter] = self.filter.apply(context.sky, self.needs_apertures)
        maps, levels = context.memo[self.filter]
        return self.from_maps(context, maps, self._condition(levels))

    def from_maps(self, scene: Scene, maps: Filtered, condition: str) -> Prediction:
        """Predict from maps that are already filtered, and are of a known kind."""
        features = measure(scene, maps)
        velocities, errors = (
            self.conditions[condition].calibrations[self.name].apply(self.raw(features), features["m500"])
        )
        return Prediction(velocities, errors, features["mean_inner"], self.filtered_tau.tau(features))

    def raw(self, features: Features) -> Array:
        return self.trees(features) if self.trees and self.name == "lightgbm" else self.tau_law(features)

    def to_checkpoint(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("beam_arcmin", "pixel_arcmin", "mass_range", "z_range")}
        conditions = {
            kind: {"levels": c.levels, "calibrations": {name: vars(table) for name, table in c.calibrations.items()}}
            for kind, c in self.conditions.items()
        }
        text = lzma.compress(self.trees.text.encode()) if self.trees else b" "
        return {
            "ksznet": {
                "model": self.name,
                "settings": settings | {"features": self.trees and list(self.trees.features)},
            },
            "theta_s": self.filter.theta_s,
            "spectra": torch.tensor(np.stack([self.filter.response, self.filter.power]), dtype=torch.float32),
            "trees": torch.frombuffer(bytearray(text), dtype=torch.uint8),
            "tau_laws": [list(self.tau_law.coefficients), list(self.filtered_tau.coefficients)],
            "conditions": conditions,
        }

    @classmethod
    def from_checkpoint(cls, contents: dict[str, Any]) -> Self:
        settings = dict(contents["ksznet"]["settings"])
        features = settings.pop("features")
        trees = Trees(features, lzma.decompress(contents["trees"].numpy().tobytes()).decode()) if features else None
        conditions = {
            kind: Condition(c["levels"], {name: Calibration(**table) for name, table in c["calibrations"].items()})
            for kind, c in contents["conditions"].items()
        }
        matched = NfwFilter(contents["theta_s"], *contents["spectra"].double().numpy())
        tau_law, filtered_tau = map(TauLaw, contents["tau_laws"])
        return cls(contents["ksznet"]["model"], matched, trees, tau_law, filtered_tau, conditions, **settings)

    def check(self, scene: Scene) -> None:
        """Refuse a map from another instrument."""
        if scene.sky.beam is None:
            raise InputError("the map's beam is not known; give map.beam_arcmin or map.beam_file")
        checks = (
            ("beam", scene.sky.beam.fwhm_arcmin, self.beam_arcmin, _BEAM_TOLERANCE, "data.beam_arcmin"),
            (
                "pixel",
                scene.sky.geometry.resolution / ARCMIN,
                self.pixel_arcmin,
                _PIXEL_TOLERANCE,
                "mock.highres.pixel_arcmin",
            ),
        )
        for name, found, own, tolerance, option in checks:
            if not own / tolerance <= found <= own * tolerance:
                raise InputError(
                    f"it was calibrated for a {own:.2f}′ {name}, but this map's is {found:.2f}′; "
                    f"train with {option}={found:.2f}"
                )

    def _condition(self, levels: Array) -> str:
        mismatch = {kind: level_mismatch(levels, np.array(c.levels)) for kind, c in self.conditions.items()}
        best = min(mismatch, key=lambda kind: mismatch[kind])
        if mismatch[best] > _LEVEL_TOLERANCE:
            noise = np.sqrt(levels[1]) / ARCMIN
            raise InputError(
                f"this map's CMB or noise (about {noise:.1f} µK-arcmin) is not what it was calibrated for; "
                f"check map.unit, or train with data.noise_uk_arcmin={noise:.1f}"
            )
        return best
