"""Sky catalogues: reading one from a file or from a table in memory, and writing one."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ksznet.catalog import Catalog, Cuts
from ksznet.errors import blaming
from ksznet.io import stored, websky
from ksznet.io.columns import Layout
from ksznet.io.recipes import Recipe, make_catalog
from ksznet.io.tables import read_table, table_of
from ksznet.physics.cosmology import Cosmology

if TYPE_CHECKING:
    import astropy.table
    import pandas as pd

log = logging.getLogger(__name__)

type TableLike = str | Path | astropy.table.Table | pd.DataFrame | Mapping[str, Any]
type CatalogLike = Catalog | TableLike


def read_catalog(
    path: TableLike,
    cosmology: Cosmology | Mapping[str, float] | None = None,
    layout: Layout = Layout(),
    recipe: Recipe = Recipe(),
    cuts: Cuts | None = None,
    needs: Collection[str] = (),
    uses: Collection[str] = (),
    tracers: bool = False,
) -> Catalog:
    """Read a sky catalogue, in the project's units and frames. Rows without a position or a redshift are dropped.

    Args:
        path: A file, an astropy table, a data frame or a dict of arrays.
        cosmology: By default the one that ksznet stored with the table, or else WMAP7. A dict replaces some parameters.
        layout: Which columns hold what, in which units and frames, where the table does not say.
        recipe: The cuts, and the columns that are made of others.
        cuts: The ledger that counts the dropped rows and notes the assumed units.
        needs: Columns that the table must have. Rows without a value in them are dropped.
        uses: The same for columns that may be absent.
        tracers: Whether these are galaxies or randoms, which keep only their positions and weights, and may repeat.

    Returns:
        The rows that pass the cuts. Other columns are in `extra`, where `row` is the index in the table.
    """
    cuts = cuts or Cuts()
    if not isinstance(path, str | Path):
        source = "the table"
        table = table_of(path)
    elif Path(path).suffix == ".pksc":
        source = str(path)
        cosmology = stored.cosmology_of(websky.HEADER, cosmology)
        table = websky.read_websky(path, cosmology, recipe.min_mass, recipe.z_range, cuts)
    else:
        source = str(path)
        table = read_table(path, layout)
    with blaming(source):
        if not cosmology and stored.has_lost_header(table):
            cuts.assume(Path(source).name, "distances", "WMAP7's cosmology")
        return make_catalog(
            table,
            label=Path(source).name,
            cosmology=stored.cosmology_of(table.header, cosmology),
            layout=layout,
            recipe=recipe,
            cuts=cuts,
            needs=needs,
            uses=uses,
            tracers=tracers,
        )


def as_catalog(objects: CatalogLike, cosmology: Cosmology | None = None, tracers: bool = False) -> Catalog:
    """Whatever holds a catalogue, as a `Catalog`. A warning tells of any rows that had to be dropped.

    Args:
        objects: A `Catalog`, which is returned as it is, or anything that `read_catalog` reads.
        cosmology: The cosmology of a table; by default the one that it carries, or else WMAP7.
        tracers: Whether these are galaxies or randoms, which may repeat.

    Returns:
        The catalogue.
    """
    if isinstance(objects, Catalog):
        return objects
    cuts = Cuts()
    catalog = read_catalog(objects, cosmology, cuts=cuts, tracers=tracers)
    for entry in cuts.entries:
        log.warning("Dropped %(removed)d rows of %(table)s: %(cut)s", entry)
    return catalog


def write_catalog(path: str | Path, catalog: CatalogLike) -> None:
    """Write a catalogue as FITS, with its units, cosmology and provenance.

    Args:
        path: The file, which is written whole or not at all.
        catalog: A `Catalog`, an astropy table or a data frame.
    """
    stored.write_fits(Path(path), as_catalog(catalog).to_table())
