"""Tables kept as bare arrays: HDF5, .npz and .npy files."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ksznet.errors import InputError
from ksznet.io.columns import Layout, Table, as_text, make_table
from ksznet.io.containers import from_astropy
from ksznet.io.names import VECTORS, key

_ASTROPY_META = "__table_column_meta__"  # the dataset in which astropy keeps a table's units
_BOX_COLUMNS = ("x", "y", "z", "vx", "vy", "vz")


def read_hdf5(path: Path, layout: Layout) -> Table:
    """A compound dataset, or a group with one dataset for each column."""
    import h5py

    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        if any("pandas_type" in file[name].attrs for name in names):
            raise InputError("it is in pandas' own layout of HDF5; save the frame with to_parquet or to_csv")
        datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        datasets = {name: _upright(name, item) for name, item in datasets.items() if _ASTROPY_META not in name}
        label, members = _choose(datasets, layout)
        if not members:
            from astropy.table import Table as AstropyTable

            table = AstropyTable.read(file, path=label)
            table.meta = {**file.attrs, **table.meta}
            return _with_units(from_astropy(table), _unit(file[label].attrs))
        columns = [(PurePosixPath(name).name, _values(datasets[name]), _unit(file[name].attrs)) for name in members]
        return make_table(columns, {**file.attrs, **file[label].attrs})


def read_npz(path: Path, layout: Layout) -> Table:
    """A structured array, or one array for each column."""
    arrays = {}
    with np.load(path) as file:
        for name in file.files:
            with suppress(ValueError):  # arrays of Python objects are pickles, and are left unopened
                arrays[name] = _upright(name, file[name])
    label, members = _choose(arrays, layout)
    if not members:
        return _of_array(arrays[label], layout)
    if len(members) == 1 and members[0].startswith("arr_"):  # saved without a name
        return _of_array(arrays[members[0]], layout)
    return make_table([(PurePosixPath(name).name, arrays[name], None) for name in members], {})


def read_npy(path: Path, layout: Layout) -> Table:
    """A structured array, or a plain one with a row for each object."""
    try:
        array = np.load(path)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError("it holds pickled objects, which could run code; save plain arrays with numpy.savez") from None
    return _of_array(array, layout)


def _of_array(array: Any, layout: Layout) -> Table:
    """A plain array's columns are col0, col1 and so on. In a box, three are x y z, and six add vx vy vz."""
    if array.dtype.names:
        return make_table([(name, np.atleast_1d(array[name]), None) for name in array.dtype.names], {})
    if array.ndim != 2:
        raise InputError(f"its array has the shape {array.shape}, and a table needs rows and columns")
    width = array.shape[1]
    names = [f"col{number}" for number in range(width)]
    if layout.option == "data" and width in (3, 6) and not layout.columns.get("x"):
        names = list(_BOX_COLUMNS[:width])
    return make_table([(name, values, None) for name, values in zip(names, array.T, strict=True)], {})


def _choose(arrays: Mapping[str, Any], layout: Layout) -> tuple[str, list[str]]:
    """The label of the table to read, and the paths of its columns. A structured array is a table, and has none."""
    structured = {name: list(array.dtype.names) for name, array in arrays.items() if array.dtype.names}
    plain = {name: array for name, array in arrays.items() if name not in structured and array.ndim > 0}
    groups: dict[str, list[str]] = {}
    for name in plain:
        groups.setdefault(name.rpartition("/")[0] or "/", []).append(PurePosixPath(name).name)
    with_positions = [label for label, names in (structured | groups).items() if layout.has_positions(names)]
    if not with_positions and layout.table is None and plain:  # one table may be spread over several groups
        groups = {"/": [PurePosixPath(name).name for name in plain]}
    if not (structured or groups):
        raise InputError("it holds no arrays of numbers")
    label = layout.choose_table(structured | groups)
    if label in structured:
        return label, []

    own = [name for name in plain if PurePosixPath("/", name).parent == PurePosixPath("/", label)]
    rows = _row_count({name: plain[name] for name in own} or plain, layout)
    others = tuple(f"{other}/" for other in with_positions if other != label and not label.startswith(f"{other}/"))
    inside = f"{label}/" if len(with_positions) > 1 and label != "/" else ""
    members = [name for name in plain if name.startswith(inside) and not name.startswith(others)]
    return label, [name for name in members if len(plain[name]) == rows]


def _row_count(arrays: Mapping[str, Any], layout: Layout) -> int:
    """The length of the arrays that hold the positions, or else the commonest length."""
    lengths = Counter(len(array) for array in arrays.values())
    for length in lengths:
        if layout.has_positions(PurePosixPath(name).name for name, array in arrays.items() if len(array) == length):
            return length
    return lengths.most_common(1)[0][0]


def _upright(name: str, array: Any) -> Any:
    """Positions and velocities as (n, 3), also where Fortran or IDL stored them as (3, n)."""
    is_vector = any(key(PurePosixPath(name).name) in spellings for spellings in VECTORS.values())
    lies_flat = array.ndim == 2 and array.shape[0] == 3 and array.shape[1] > 3
    return array[()].T if is_vector and lies_flat else array


def _values(dataset: Any) -> Any:
    is_text = (dataset.dtype.metadata or {}).get("vlen") in (str, bytes)
    return (dataset.asstr(errors="replace") if is_text else dataset)[()]


def _with_units(table: Table, units: Any) -> Table:
    """A compound dataset's attribute may list a unit for each field."""
    if np.shape(units) != (len(table.names),):
        return table
    return replace(table, units=[as_text(unit) or own for unit, own in zip(units, table.units, strict=True)])


def _unit(attributes: Mapping[str, Any]) -> Any:
    return next((attributes[name] for name in attributes if name.lower() in ("unit", "units")), None)
