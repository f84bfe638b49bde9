"""`ksznet simulate`: the mock "test" universe as files."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ksznet.catalog import Box, Catalog, Provenance, header_cards
from ksznet.config.jobs import SimulateJob, StackJob
from ksznet.io import layouts
from ksznet.io.boxes import write_points
from ksznet.io.catalogs import write_catalog
from ksznet.io.maps import write_map
from ksznet.limits import require_memory
from ksznet.mocks.lightcone import random_catalog
from ksznet.mocks.planck import PlanckSky
from ksznet.models.base import Place
from ksznet.runs.inputs.gas import gas_profile
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.session import Run
from ksznet.sky.geometry import healpix

log = logging.getLogger(__name__)


def main(run: Run[SimulateJob]) -> dict[str, Any]:
    mock, surveys = mock_of(run.settings), run.settings.mock.layout == "surveys"
    box, (galaxies, clusters) = mock.box("test"), mock.survey("test")
    files: dict[str, Any] = _write_box(run.output, box, surveys) | {"galaxies": [], "randoms": []}
    for number, (sample, selection) in enumerate(zip(galaxies, mock.observed_selections(galaxies), strict=True)):
        count = int(run.settings.mock.survey.randoms * len(sample))
        randoms = random_catalog(selection, count, mock.cosmology, run.rng("randoms", number))
        tag = f"_{number}" if len(galaxies) > 1 else ""
        names = (
            (f"galaxy_DR12v5_mock{tag}", f"random0_DR12v5_mock{tag}")
            if surveys
            else (f"galaxies{tag}", f"randoms{tag}")
        )
        for kind, name, catalog in zip(("galaxies", "randoms"), names, (sample, randoms), strict=True):
            files[kind].append(run.output(f"{name}.fits"))
            (layouts.write_boss if surveys else write_catalog)(files[kind][-1], catalog)
    if surveys:
        files["whl"] = run.output("whl_table3.tsv")
        layouts.write_whl(files["whl"], clusters)
    files |= _write_sky(run, run.output, clusters, surveys)

    n_galaxies, f_gas = sum(map(len, galaxies)), run.settings.mock.sky.f_gas
    return run.finish(
        f"Simulated {len(clusters):,} clusters with f_gas = {f_gas:g} among {n_galaxies:,} galaxies, and their sky.",
        {"n_objects": len(clusters), "n_galaxies": n_galaxies, "f_gas": f_gas, "files": files},
    )


def on_cached_sky(run: Run[StackJob]) -> StackJob:
    """The settings with the cached files of the mock sky, and its true velocities, as their inputs."""
    settings, mock = run.settings, mock_of(run.settings)

    def make(folder: Path) -> None:
        _write_sky(run, folder.joinpath, mock.survey("test")[1], surveys=False)

    key = [mock, settings.mock.sky.model_dump(), asdict(gas_profile(settings.gas)), settings.gas.profile]
    folder = run.cache.entry("sky", key, make)
    first, *others = (str(folder / f"map_{band}.fits") for band in settings.mock.sky.bands)
    maps = {
        "path": first,
        "other_paths": others,
        "mask": str(folder / "mask.fits"),
        "halves": sorted(map(str, folder.glob("*halfmission*"))) or None,
    }
    sections = {
        "catalog": settings.catalog.model_copy(update={"path": str(folder / "clusters.fits")}),
        "map": settings.map.model_copy(update=maps),
        "gas": settings.gas.model_copy(update={"injected": settings.mock.sky.f_gas}),
    }
    run.note("No catalog.path or map.path was given, so this is the built-in mock with its true velocities.")
    return settings.model_copy(update=sections)


def _write_sky(run: Run[SimulateJob], place: Place, clusters: Catalog, surveys: bool) -> dict[str, Any]:
    """Write the clusters with their true velocities, each band's map, the first band's half maps, and the mask."""
    options = run.settings.mock.sky.model_dump()
    geometry, halves = healpix(options.pop("nside"), "galactic"), options.pop("halves")
    require_memory(30 * geometry.n_pixels, f"a sky of nside {geometry.nside}", "lower mock.sky.nside")
    files: dict[str, Any] = {"clusters": place("clusters.fits"), "maps": [], "halves": []}
    write_catalog(files["clusters"], clusters)

    log.info("Painting the sky")
    skies = PlanckSky(**options).observe(clusters, gas_profile(run.settings.gas), geometry, run.rng("sky"))
    for band, (sky, difference) in zip(options["bands"], skies, strict=True):
        stem = f"HFI_SkyMap_{band}_{geometry.nside}_mock" if surveys else f"map_{band}"
        versions = {("maps", "_full" if surveys else ""): 0}
        if halves and not files["maps"]:
            versions |= {("halves", "_halfmission-1"): 1, ("halves", "_halfmission-2"): -1}
        for (kind, suffix), sign in versions.items():
            values = sky.values + sign * difference if sign else sky.values
            files[kind].append(place(f"{stem}{suffix}.fits"))
            if surveys:
                write_map(files[kind][-1], geometry, {"I_STOKES": values * np.float32(1e-6)}, "K_CMB", nested=True)
            else:
                write_map(files[kind][-1], geometry, {"TEMPERATURE": values}, "uK", sky.beam)
    files["mask"] = place("COM_Mask_mock.fits" if surveys else "mask.fits")
    write_map(files["mask"], geometry, {"TMASK": np.asarray(sky.good)}, nested=surveys)
    return files


def _write_box(place: Place, box: Box, surveys: bool) -> dict[str, Path]:
    names = ("cluster.txt.gz", "galaxies.txt.gz") if surveys else ("box_clusters.fits", "box_galaxies.fits")
    clusters, galaxies = map(place, names)
    if surveys:
        layouts.write_magneticum(clusters, galaxies, box)
    else:
        cards = header_cards(box.cosmology, Provenance("truth")) | {"BOXSIZE": box.size, "REDSHIFT": box.redshift}
        write_points(clusters, box.clusters, {}, cards)
        write_points(galaxies, box.tracers, {}, cards)
    return {"box_clusters": clusters, "box_galaxies": galaxies}
