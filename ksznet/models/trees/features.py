"""What the trees see of each cluster: its mass, its redshift, and the temperatures in two disks."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import sici

from ksznet.catalog import Catalog
from ksznet.errors import InputError
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.filters import HighPass, MapFilter
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import CPU, Annuli, measure_annuli
from ksznet.sky.modes import Modes

Features = dict[str, Array]

RADII = {"inner": 1.3, "outer": 2.1}  # arcmin
FEATURES = ("m500", "z", *(f"{kind}_{disk}" for kind in ("mean", "std", "aperture") for disk in RADII))
_CLEARANCE = 6.0  # arcmin; a cluster goes if the mask or the map's edge comes closer
_BANDS = ((1000, 2500), (5000, 9000))  # where the CMB, and where the noise dominates
_FAINT = np.array([5e-5, 2e-6])  # µK² sr in those bands: several times any kSZ power


@dataclass(frozen=True)
class Scene:
    """Clusters and the map behind them: the context of a model that reads a map."""

    catalog: Catalog
    sky: SkyMap
    device: torch.device = CPU
    memo: dict["NfwFilter", tuple["Filtered", Array]] = field(
        default_factory=dict
    )  # filtered maps, which several models can share

    def __len__(self) -> int:
        return len(self.catalog)

    def select(self, rows: Array | slice) -> Self:
        return replace(self, catalog=self.catalog.select(rows))

    @property
    def v_true(self) -> Array | None:
        return self.catalog.v_true

    @property
    def clear(self) -> Array:
        """Which clusters lie well away from the mask and the map's edge."""
        return self.annuli([], [0, _CLEARANCE]).masked < 1e-6

    def annuli(self, maps: list[Array], edges_arcmin: list[float] | Array) -> Annuli:
        geometry, scale = self.sky.geometry, np.full(len(self), ARCMIN)
        directions, edges = geometry.locate(self.catalog), np.array(edges_arcmin, float)
        return measure_annuli(geometry, maps, self.sky.good, directions, scale, edges, self.device)


@dataclass(frozen=True)
class Filtered:
    """A map through the matched filter, and through the high-pass filter alone if apertures are wanted."""

    matched: Array
    high_passed: Array | None

    def __add__(self, other: "Filtered") -> "Filtered":
        return Filtered(
            self.matched + other.matched, None if self.high_passed is None else self.high_passed + other.high_passed
        )

    def __neg__(self) -> "Filtered":
        return Filtered(-self.matched, None if self.high_passed is None else -self.high_passed)


@dataclass(frozen=True, eq=False)
class NfwFilter:
    """Ψ(ℓ) = σ² τ(ℓ) B(ℓ) / P(ℓ) for a projected NFW profile of scale `theta_s` [arcmin] (Gong & Bean 2024, Eqs. 3–5).

    `response` is B and `power` is P, from ℓ = 0. Scales above 30′ are taken out first.
    """

    theta_s: float
    response: Array
    power: Array

    @property
    def gain(self) -> Array:
        ell = np.arange(len(self.power))
        x = np.maximum(ell, 1) * self.theta_s * ARCMIN
        si, ci = sici(x)
        template = (
            2 * np.pi * (self.theta_s * ARCMIN) ** 2 * (np.sin(x) * (np.pi / 2 - si) - np.cos(x) * ci) * self.response
        )
        gain = HighPass()(ell) * template / self.power
        return gain / np.sum(ell / (2 * np.pi) * gain * template)

    def apply(self, sky: SkyMap, apertures: bool = False) -> tuple[Filtered, Array]:
        """The filtered maps, and the map's `levels`."""
        modes = Modes.of(sky.geometry, len(self.power) - 1)
        coefficients = modes.forward(sky.values if sky.good is None else MapFilter(sky, None)(sky.values))
        matched = modes.backward([coefficients], [self.gain[: modes.lmax + 1]])
        high_passed = modes.backward([coefficients], [HighPass()(modes.ell)]) if apertures else None
        spectrum = modes.spectrum(coefficients, coefficients) / (1 if sky.good is None else sky.good.mean())
        return Filtered(matched, high_passed), np.array(
            [spectrum[min(low, modes.lmax // 2) : high].mean() for low, high in _BANDS]
        )

    def calibrated(self, scene: Scene, true_disks: Array) -> "NfwFilter":
        """The filter whose θs makes the filtered outer disks of a noise-free scene match `true_disks` on average.

        The average follows each cluster's velocity, so that it picks out the cluster's own signal.
        """
        modes, velocity = Modes.of(scene.sky.geometry, len(self.power) - 1), np.asarray(scene.v_true)
        coefficients = modes.forward(scene.sky.values)

        def excess(log_theta_s: float) -> float:
            filtered = modes.backward([coefficients], [replace(self, theta_s=np.exp(log_theta_s)).gain])
            disks = scene.annuli([filtered], [0, RADII["outer"]]).means[0, :, 0]
            return float(np.log(max(disks @ velocity / (true_disks @ velocity), 1e-6)))

        try:
            return replace(self, theta_s=float(np.exp(brentq(excess, np.log(0.05), np.log(5.0), xtol=0.01))))
        except ValueError:
            raise InputError(
                "the map shows no kSZ signal at the halos; check that it is their pure kSZ map, in their frame"
            ) from None


def level_mismatch(levels: Array, reference: Array) -> float:
    """The largest factor between two maps' CMB or noise amplitudes, blind to their kSZ."""
    return float(np.exp(np.abs(np.log((levels + _FAINT) / (reference + _FAINT))).max() / 2))


def measure(scene: Scene, maps: Filtered) -> Features:
    """The features. For training `maps.matched` is the pure kSZ map; for prediction it is the matched-filtered one."""
    radii = np.array(list(RADII.values()))
    disks = scene.annuli([maps.matched, np.square(maps.matched)], [0, *radii]).mean_between(0, np.arange(1, 3))
    columns = {"mean": disks[0], "std": np.sqrt(np.maximum(disks[1] - disks[0] ** 2, 0))}
    if maps.high_passed is not None:
        edges = np.unique([0, *radii, *(np.sqrt(2) * radii)])
        columns["aperture"] = scene.annuli([maps.high_passed], edges).compensated(edges, radii)[0]
    measured = {f"{kind}_{disk}": values[:, i] for kind, values in columns.items() for i, disk in enumerate(RADII)}
    return {"m500": scene.catalog.require("m500"), "z": scene.catalog.z} | measured
