"""The mock's "test" universe as files: its box, its survey and its sky."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ksznet.cards import header_cards
from ksznet.catalog import Box, Catalog, Provenance
from ksznet.io import layouts
from ksznet.io.boxes import write_points
from ksznet.io.catalogs import write_catalog
from ksznet.io.maps import write_map
from ksznet.io.results import INLINE, OPTIONAL
from ksznet.limits import require_memory
from ksznet.mocks.band import Band
from ksznet.mocks.cluster_sky import SkyRecipe
from ksznet.mocks.instruments import PLANCK, Instrument
from ksznet.mocks.lightcone import random_catalog
from ksznet.mocks.universe import Mock
from ksznet.sky.geometry import Geometry, healpix
from ksznet.sky.maps import SkyMap

log = logging.getLogger(__name__)
_BYTES_PER_PIXEL = 30  # a map, its mask, one component and the CMB's a_ℓm
_KELVIN_PER_UK = np.float32(1e-6)


@dataclass(frozen=True)
class SkyMaps:
    """Which maps are made of the mock's sky.

    Args:
        recipe: What is in the sky.
        instrument: What observes it, in each of its bands.
        nside: The resolution of the HEALPix maps, which are in Galactic coordinates.
        halves: Whether the first band also gets its two half maps.
    """

    recipe: SkyRecipe = field(default_factory=SkyRecipe)
    instrument: Instrument = field(default_factory=lambda: PLANCK.with_bands([217]))
    nside: int = 2048
    halves: bool = True

    @property
    def geometry(self) -> Geometry:
        """The maps' pixels, unless they would not fit in the memory."""
        geometry = healpix(self.nside, "galactic")
        require_memory(_BYTES_PER_PIXEL * geometry.n_pixels, f"a sky of nside {self.nside}", "lower mock.sky.nside")
        return geometry


@dataclass(frozen=True)
class SkyFiles:
    """The clusters with their true velocities, each band's map, the first band's half maps, and the mask."""

    clusters: Path
    maps: list[Path]
    halves: list[Path]
    mask: Path


@dataclass(frozen=True)
class MockFiles:
    """The periodic box, each sample of the survey with its randoms, the clusters in WHL's layout, and the sky."""

    box_clusters: Path
    box_galaxies: Path
    galaxies: list[Path]
    randoms: list[Path]
    whl: Path | None = field(metadata=OPTIONAL)
    sky: SkyFiles = field(metadata=INLINE)


@dataclass(frozen=True)
class Simulation:
    """The numbers of the survey's clusters and galaxies, the gas fraction that they were given, and the files."""

    n_objects: int
    n_galaxies: int
    f_gas: float
    files: MockFiles

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        return (
            f"Simulated {self.n_objects:,} clusters with f_gas = {self.f_gas:g} among {self.n_galaxies:,} galaxies, "
            "and their sky."
        )


@dataclass(frozen=True)
class MockWriter:
    """Writes the universe "test" of a mock.

    Args:
        mock: The box and the survey.
        maps: The sky and its instrument.
        place: From a file's name to its path, such as `Path("out").joinpath`.
        like_surveys: Use the names and the layouts of Magneticum, WHL, BOSS and Planck in place of ksznet's own.
    """

    mock: Mock
    maps: SkyMaps
    place: Callable[[str], Path]
    like_surveys: bool = False

    def write(self, randoms_per_galaxy: float = 5.0) -> Simulation:
        """Write the box, the survey and the sky."""
        geometry = self.maps.geometry  # one that is too large is refused before the box is run
        box_clusters, box_galaxies = self._write_box(self.mock.box("test"))
        galaxies, clusters = self.mock.survey("test")
        galaxy_files, random_files = self._write_survey(galaxies, randoms_per_galaxy)
        whl = None
        if self.like_surveys:
            whl = self.place("whl_table3.tsv")
            layouts.write_whl(whl, clusters)
        files = MockFiles(
            box_clusters=box_clusters,
            box_galaxies=box_galaxies,
            galaxies=galaxy_files,
            randoms=random_files,
            whl=whl,
            sky=self._write_sky(clusters, geometry),
        )
        n_galaxies = sum(len(sample) for sample in galaxies)
        return Simulation(len(clusters), n_galaxies, self.maps.recipe.f_gas, files)

    def write_sky(self) -> SkyFiles:
        """Write only the clusters and their sky."""
        geometry = self.maps.geometry
        _, clusters = self.mock.survey("test")
        return self._write_sky(clusters, geometry)

    @property
    def sky_files(self) -> SkyFiles:
        """Where the sky's files are written."""
        bands = self.maps.instrument.bands
        whole = "_full" if self.like_surveys else ""
        halves = ("_halfmission-1", "_halfmission-2") if self.maps.halves else ()
        return SkyFiles(
            clusters=self.place("clusters.fits"),
            maps=[self._map_path(band, whole) for band in bands],
            halves=[self._map_path(bands[0], half) for half in halves],
            mask=self.place("COM_Mask_mock.fits" if self.like_surveys else "mask.fits"),
        )

    def _write_box(self, box: Box) -> tuple[Path, Path]:
        if self.like_surveys:
            clusters = self.place("cluster.txt.gz")
            galaxies = self.place("galaxies.txt.gz")
            layouts.write_magneticum(clusters, galaxies, box)
        else:
            clusters = self.place("box_clusters.fits")
            galaxies = self.place("box_galaxies.fits")
            cards = header_cards(box.cosmology, Provenance("truth")) | {"BOXSIZE": box.size, "REDSHIFT": box.redshift}
            write_points(clusters, box.clusters, {}, cards)
            write_points(galaxies, box.tracers, {}, cards)
        return clusters, galaxies

    def _write_survey(self, galaxies: list[Catalog], randoms_per_galaxy: float) -> tuple[list[Path], list[Path]]:
        write = layouts.write_boss if self.like_surveys else write_catalog
        galaxy_name = "galaxy_DR12v5_mock" if self.like_surveys else "galaxies"
        random_name = "random0_DR12v5_mock" if self.like_surveys else "randoms"
        selections = self.mock.observed_selections(galaxies)
        galaxy_files = []
        random_files = []
        for number, (sample, selection) in enumerate(zip(galaxies, selections, strict=True)):
            tag = f"_{number}" if len(galaxies) > 1 else ""
            galaxy_files.append(self.place(f"{galaxy_name}{tag}.fits"))
            write(galaxy_files[-1], sample)
            count = int(randoms_per_galaxy * len(sample))
            randoms = random_catalog(selection, count, self.mock.cosmology, self.mock.rng("randoms", number))
            random_files.append(self.place(f"{random_name}{tag}.fits"))
            write(random_files[-1], randoms)
        return galaxy_files, random_files

    def _write_sky(self, clusters: Catalog, geometry: Geometry) -> SkyFiles:
        files = self.sky_files
        write_catalog(files.clusters, clusters)
        log.info("Painting the sky")
        instrument = self.maps.instrument
        observed = self.maps.recipe.observe(clusters, instrument, geometry, self.mock.rng("sky"))
        for band, path, sky in zip(instrument.bands, files.maps, observed, strict=True):
            self._write_map(path, sky)
            if band is instrument.bands[0]:
                write_map(files.mask, geometry, {"TMASK": np.asarray(sky.good)}, nested=self.like_surveys)
                self._write_halves(files.halves, band, sky)
        return files

    def _write_halves(self, paths: list[Path], band: Band, sky: SkyMap) -> None:
        halves = band.halves(sky, self.mock.rng("halves"))
        for path in paths:
            self._write_map(path, next(halves))

    def _write_map(self, path: Path, sky: SkyMap) -> None:
        if self.like_surveys:  # Planck's files are in kelvin, and do not state their beam
            write_map(path, sky.geometry, {"I_STOKES": sky.values * _KELVIN_PER_UK}, "K_CMB", nested=True)
        else:
            write_map(path, sky.geometry, {"TEMPERATURE": sky.values}, "uK", sky.beam)

    def _map_path(self, band: Band, part: str) -> Path:
        stem = f"HFI_SkyMap_{band.ghz}_{self.maps.nside}_mock" if self.like_surveys else f"map_{band.ghz:03d}"
        return self.place(f"{stem}{part}.fits")
