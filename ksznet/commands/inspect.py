"""`ksznet inspect FILE`: what a file holds, and how it would be read."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ksznet.io import describe
from ksznet.io.columns import Layout, Table
from ksznet.io.files import existing, reading
from ksznet.io.recipes import Recipe
from ksznet.io.tables import file_kind, read_table
from ksznet.io.websky import count_halos


def inspect(name: str, overrides: Sequence[str] = ()) -> str:
    path = existing(name)
    if path.suffix == ".ckpt":
        lines = _checkpoint(path)
    elif path.suffix == ".json":
        lines = _result(path)
    elif path.suffix == ".pksc":
        lines = _websky(path)
    elif (described := _fits_product(path) if file_kind(path) == "fits" else _shard(path)) is not None:
        lines = iter(described)
    elif "beam" in path.name.lower():
        lines = _beam(path)
    else:
        lines = _table(path, overrides)
    return f"{path}: " + "\n  ".join(lines)


def _checkpoint(path: Path) -> Iterator[str]:
    from ksznet.io.checkpoints import load_checkpoint

    contents = load_checkpoint(path)
    about = contents["ksznet"]
    yield f"a {about['model']} checkpoint, format version {contents['format_version']}"
    yield f"settings: {about['settings']}"
    if domain := about.get("domain"):
        space = "redshift" if domain["redshift_space"] else "real"
        yield f"trained in {space} space" + ", also on surveys" * domain["survey"]
        yield from (f"{name}: {low:.3g} to {high:.3g}" for name, (low, high) in domain["ranges"].items())


def _result(path: Path) -> Iterator[str]:
    with reading(path, "ksznet result"):
        result = json.loads(path.read_text(encoding="utf-8"))
        yield from (f"the result of `{result['command']}`", result["summary"])


def _websky(path: Path) -> Iterator[str]:
    with reading(path, "Websky catalogue"):
        yield f"a Websky catalogue of {count_halos(path):,} halos; read it with catalog=websky"


def _beam(path: Path) -> Iterator[str]:
    from ksznet.io.beams import read_beam

    yield f"a beam of FWHM {read_beam(path).fwhm_arcmin:.2f}′; give it as map.beam_file"


def _shard(path: Path) -> list[str] | None:
    if file_kind(path) != "hdf5":
        return None
    import h5py

    with reading(path, "HDF5 file"), h5py.File(path) as file:
        if "format_version" not in file.attrs:
            return None
        return [
            f"a shard, format version {file.attrs['format_version']}",
            *(f"{n}: {d.shape} {d.dtype}" for n, d in file.items()),
        ]


def _fits_product(path: Path) -> list[str] | None:
    """A map or a beam, from the headers alone."""
    from astropy.io import fits

    with reading(path, "FITS file"), fits.open(path) as file:
        header = file[0].header
        if header.get("NAXIS", 0) >= 2:
            shape = "×".join(str(header[f"NAXIS{i}"]) for i in range(header["NAXIS"], 0, -1))
            unit, pixel = header.get("BUNIT") or "not stated; give map.unit", abs(header.get("CDELT1", 0)) * 60
            return [f"a {header.get('CTYPE1', 'plain')} image of {shape} pixels, each {pixel:.3g}′", f"unit: {unit}"]
        header = file[1].header
        if path.name.startswith("Bl_"):
            return list(_beam(path))
        if "NSIDE" not in header:
            return None
        fields = [
            f"{header[f'TTYPE{i}']} [{header.get(f'TUNIT{i}', 'no unit')}]" for i in range(1, header["TFIELDS"] + 1)
        ]
        stated = {"ordering": "ORDERING", "frame": "COORDSYS", "unit": "TUNIT1", "beam_arcmin": "BEAMFWHM"}
        return [
            f"a HEALPix map of nside {header['NSIDE']}",
            f"fields: {', '.join(fields)}; the first is read unless map.field names another",
            *(f"{name}: {header.get(card) or f'not stated; give map.{name}'}" for name, card in stated.items()),
        ]


def _table(path: Path, overrides: Sequence[str]) -> Iterator[str]:
    """Run the reader that the options ask for. Without any, a table with x and no ra is a box."""
    if not overrides:  # composing settings is slow, and their defaults are those of the readers
        table = read_table(path)
        if Layout().has_positions(table.names) or not _is_box(table):
            return describe.sky_catalog(table, path, Layout(), Recipe(), cosmology=None)
    from ksznet.config.compose import load
    from ksznet.config.request import option_name
    from ksznet.runs.inputs import tables

    settings: Any = load("evaluate", overrides)
    named = {option_name(override).split(".")[0] for override in overrides}
    if settings.data.kind != "map" and ("data" in named or not overrides):
        data = settings.data.model_copy(update={"path": str(path), "clusters": None})
        layout = tables.layout(data)
        return describe.box(read_table(path, layout), layout, partial(tables.box, data, settings.cosmology))
    options = settings.galaxies if "galaxies" in named else settings.catalog
    layout = tables.layout(options)
    return describe.sky_catalog(
        read_table(path, layout), path, layout, tables.recipe(options), settings.cosmology.given
    )


def _is_box(table: Table) -> bool:
    return Layout("data").has_positions(table.names)
