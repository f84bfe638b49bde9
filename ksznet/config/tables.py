"""The options that describe tables on the sky: `catalog` for the targets, and `galaxies` for the tracers."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, Strict

from ksznet.config.section import Frame, InputFile, InputFiles, Ordering, Range, Section

CatalogColumn = Literal["ra", "dec", "z", "m500", "v_los", "v_los_err", "v_true", "weight", "temperature"]
GalaxyColumn = Literal["ra", "dec", "z", "weight"]


class CatalogSettings(Section):
    """The clusters, or other targets."""

    path: InputFile | None = None
    """The table."""
    columns: dict[CatalogColumn, str | None] = {}
    """A column's name, if it is not the usual one. Alternatives are separated by |."""
    units: dict[CatalogColumn, str | None] = {}
    """A column's unit, such as rad, '1e14 Msun' or 'log10(Msun/h)'. By default the file's, or else the conventions'."""
    h: float | None = Field(default=None, ge=0.3, le=1.5)
    """The h that masses in Msun assume; by default the cosmology's."""
    mass_definition: Literal["500c", "200c", "200m"] = "500c"
    """What the m500 column really holds."""
    z_range: Range | None = None
    """Keep only the redshifts between these two."""
    min_mass: PositiveFloat | None = None
    """Keep only objects above this M500 [Msun/h]."""
    fallback_z: str | None = None
    """A column that stands in where z is missing, such as a photometric redshift."""
    richness: Annotated[tuple[str, float, float], Strict(False)] | None = None
    """[column, a, b]: without a mass column, log10(M500 / Msun) = a log10(column) + b."""
    flags: dict[str, float | None] = {}
    """For each column that is named, the value that drops a row."""


class GalaxySettings(Section):
    """The galaxies that trace the density, and their selection function."""

    path: InputFiles | None = None
    """One file, or a list of samples such as [north.fits,south.fits]."""
    randoms: InputFiles | None = None
    """A random catalogue for each sample."""
    mask: InputFiles | None = None
    """A HEALPix completeness map for each sample, in place of the randoms."""
    mask_field: str | NonNegativeInt | None = None
    """The mask's column, by name or index, if its file has several."""
    mask_frame: Frame | None = None
    """The mask's frame, if its header does not say."""
    mask_ordering: Ordering | None = None
    """The mask's ordering, if its header does not say."""
    columns: dict[GalaxyColumn, str | None] = {}
    """A column's name, if it is not the usual one."""
    units: dict[GalaxyColumn, str | None] = {}
    """A column's unit, if the file does not state it."""
    weight_factors: list[list[str]] = []
    """Columns that make the weight. Each entry's are summed, less 1 for each after the first; the entries multiply."""
    z_range: Range | None = None
    """Keep only the redshifts between these two."""
