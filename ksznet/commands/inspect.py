"""`ksznet inspect FILE`: what a file holds, and how it would be read."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ksznet.errors import InputError
from ksznet.io.files import existing, reading
from ksznet.io.tables import Layout, Table, file_kind, read_table

_SKY = ("ra", "dec", "z", "m500", "v_los", "v_los_err", "v_true", "weight", "temperature")
_BOX = ("x", "y", "z", "vx", "vy", "vz", "mass")


def inspect(name: str, overrides: Sequence[str] = ()) -> str:
    path = existing(name)
    if path.suffix == ".ckpt":
        lines = _checkpoint(path)
    elif path.suffix == ".json":
        lines = _result(path)
    elif path.suffix == ".pksc":
        lines = iter([f"a Websky catalogue of {(path.stat().st_size - 12) // 40:,} halos; read it with catalog=websky"])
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
    layout = _layout(overrides)
    table = read_table(path, layout)
    is_box = layout.option == "data" or (table.find("ra", layout) is None and table.find("x", layout) is not None)
    kind = "periodic box (data.path)" if is_box else "sky catalogue"
    yield f"a table of {len(table):,} rows, which would be read as a {kind}"
    yield f"columns: {', '.join(table.names)}"
    for name in _BOX if is_box else _SKY:
        try:
            yield from _column(table, name, layout, "data" if is_box else layout.option)
        except InputError as error:
            yield f"{name}: {error}"
    if "VSOURCE" in table.header:
        yield f"velocities from: {table.header['VSOURCE']} ({table.header.get('VMODEL', 'no model')})"


def _column(table: Table, name: str, layout: Layout, option: str) -> Iterator[str]:
    if (index := table.find(name, layout)) is None:
        if name in ("ra", "dec", "x", "y", "z"):
            yield f"{name}: not found; name it with {option}.columns.{name}=COLUMN"
        return
    values = table.required(name, layout)
    known = values[np.isfinite(values)]
    span = f"{known.min():.5g} to {known.max():.5g}" if len(known) else "no values"
    unit = table.unit(name, layout)
    missing = f", {len(values) - len(known):,} missing" * (len(known) < len(values))
    yield f"{name} ← {table.names[index]}: {span}{f' {unit}' if unit else ''}{missing}"


def _layout(overrides: Sequence[str]) -> Layout:
    if not overrides:
        return Layout()
    from ksznet.config.compose import load
    from ksznet.config.request import option_name

    settings, named = load("evaluate", overrides), {option_name(override).split(".")[0] for override in overrides}
    tables = (name for name in ("data", "galaxies") if name in named and hasattr(getattr(settings, name), "columns"))
    section = next(tables, "catalog")
    return Layout(section, getattr(settings, section).columns, getattr(settings, section).units)
