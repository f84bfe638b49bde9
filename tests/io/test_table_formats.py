"""Tables in binary containers: nulls, units, vectors, several in a file, and formats that are not read."""

import bz2
import pickle
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked

from ksznet.catalog import Cuts
from ksznet.errors import InputError
from ksznet.io.boxes import box_points
from ksznet.io.catalogs import read_catalog
from ksznet.io.columns import Layout
from ksznet.io.tables import read_table

PLACES = {"ra": np.array([30.0, 40, 50]), "dec": np.array([-5.0, 5, 15]), "z": np.array([0.1, 0.2, 0.3])}
OTHERS = {"ra": np.arange(100.0, 105), "dec": np.arange(5.0), "z": np.full(5, 0.5)}


def write_fits(path, kind, velocity, **cards):
    """A table of PLACES and one more column, whose `cards` are set after the numbers are stored."""
    form = "D" if kind is fits.BinTableHDU else "F10.4"
    columns = [fits.Column(name, form, array=values) for name, values in PLACES.items()]
    kind.from_columns([*columns, velocity]).writeto(path)
    for card, value in cards.items():
        fits.setval(path, f"{card}4", value=value, ext=1)


@pytest.mark.parametrize(
    ("kind", "form", "stored", "cards"),
    [
        (fits.BinTableHDU, "I", [100, -32768, 300], {"TNULL": -32768}),
        (fits.BinTableHDU, "I", [1000, -32768, 3000], {"TNULL": -32768, "TSCAL": 0.1}),
        (fits.BinTableHDU, "J", [0, 100, 400], {"TNULL": 100, "TSCAL": 0.5, "TZERO": 100.0}),
        (fits.BinTableHDU, "I", [-32668, 32767, -32468], {"TNULL": 32767, "TZERO": 32768}),
        (fits.BinTableHDU, "E", [100, np.nan, 300], {}),
        (fits.BinTableHDU, "E", [100, -99.9, 300], {"TNULL": -99.9}),
        (fits.TableHDU, "I5", [100, -99, 300], {"TNULL": "-99"}),
        (fits.TableHDU, "I5", [1000, -99, 3000], {"TNULL": "-99", "TSCAL": 0.1}),
        (fits.TableHDU, "F7.1", [100, -99, 300], {"TNULL": "  -99.0"}),
        (fits.TableHDU, "A5", ["100", "***", "300"], {"TNULL": "***", "TFORM": "I5"}),
        (fits.TableHDU, "A5", ["100", "***", "300"], {"TNULL": "***"}),
        (fits.TableHDU, "A5", ["100", "", "300"], {"TFORM": "I5"}),
        (fits.TableHDU, "A5", ["100.", "", "300."], {"TFORM": "F5.1"}),
    ],
)
def test_nulls_in_fits_are_counted(tmp_path, kind, form, stored, cards):
    write_fits(tmp_path / "t.fits", kind, fits.Column("v_los", form, array=np.array(stored)), **cards)
    cuts = Cuts()
    assert read_catalog(tmp_path / "t.fits", cuts=cuts, needs=["v_los"]).v_los == pytest.approx([100, 300])
    assert [(entry["cut"], entry["removed"]) for entry in cuts.entries] == [("no v_los", 1)]


@pytest.mark.parametrize("name", ["t.fits", "t.ecsv", "t.h5", "t.parquet"])
@pytest.mark.parametrize("quantity", [False, True])
def test_masks_that_astropy_stores_in_a_column_of_their_own(tmp_path, name, quantity):
    values = [1e5, 7e5, 3e5] * units.m / units.s
    masked = Masked(values, [0, 1, 0]) if quantity else MaskedColumn(values, mask=[0, 1, 0])
    options = {"path": "t", "serialize_meta": True} if name == "t.h5" else {}
    options |= {} if name == "t.parquet" else {"serialize_method": "data_mask"}
    (QTable if quantity else Table)(PLACES | {"v_los": masked}).write(tmp_path / name, **options)
    assert read_catalog(tmp_path / name, needs=["v_los"]).v_los == pytest.approx([100, 300])


def write_two(path, tables):
    if path.suffix == ".fits":
        fits.HDUList([fits.PrimaryHDU(), *(fits.BinTableHDU(Table(t), name=n) for n, t in tables.items())]).writeto(
            path
        )
    elif path.suffix == ".vot":
        file = votable.tree.VOTableFile()
        file.resources.append(votable.tree.Resource())
        for name, columns in tables.items():
            element = votable.tree.TableElement.from_table(file, Table(columns, meta={"name": name}))
            file.resources[0].tables.append(element)
        file.to_xml(str(path))
    elif path.suffix == ".npz":
        np.savez(path, **{name: Table(columns).as_array() for name, columns in tables.items()})
    else:
        with h5py.File(path, "w") as file:
            for name, columns in tables.items():
                if path.stem == "compound":
                    file[name] = Table(columns).as_array()
                else:
                    file.create_group(name).update(columns)


@pytest.mark.parametrize("name", ["t.fits", "t.vot", "t.npz", "groups.h5", "compound.h5"])
def test_one_of_several_tables_is_chosen_by_the_user(tmp_path, name):
    path = tmp_path / name
    write_two(path, {"members": OTHERS, "clusters": PLACES})
    with pytest.raises(InputError, match=r"(?i)several tables \(.*clusters.*catalog.table="):
        read_catalog(path)
    with pytest.raises(InputError, match="no table 'voids'"):
        read_catalog(path, layout=Layout(table="voids"))
    assert read_catalog(path, layout=Layout(table="Clusters")).ra == pytest.approx(PLACES["ra"])
    assert {len(read_catalog(path, layout=Layout(table=number))) for number in (1, 2)} == {3, 5}

    path.unlink()
    write_two(path, {"bins": {"edge": np.arange(9.0), "count": np.arange(9)}, "clusters": PLACES})
    assert read_catalog(path).ra == pytest.approx(PLACES["ra"])  # only one of these can be a catalogue


@pytest.mark.parametrize("unit", ["m/s", np.bytes_("m/s"), np.array([b"m/s"])])
def test_hdf5_with_units_as_bytes_and_columns_in_several_groups(tmp_path, unit):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_group("place").update(PLACES | {"bins": np.arange(7.0)})
        file["motion/v_los"] = [1000.0, 2000, 3000]
        file["motion/v_los"].attrs["Units"] = unit
    assert read_catalog(tmp_path / "t.h5").v_los == pytest.approx([1, 2, 3])


def write_on_windows(path):
    Table(PLACES | {"dec": 60 * PLACES["dec"] * units.arcmin}).write(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")


def write_joined_ecsv(path):
    Table(PLACES | {"ra": PLACES["ra"] * units.deg})[:2].write(path)
    first = path.read_text()
    Table(PLACES | {"ra": PLACES["ra"] / 15 * units.hourangle})["z", "dec", "ra"][2:].write(path, overwrite=True)
    path.write_text(first + path.read_text())


def write_compound(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["t"] = Table(PLACES | {"ra": np.radians(PLACES["ra"])}).as_array()
        file["t"].attrs["units"] = np.array([b"rad", b"deg", b""])


WRITERS = {
    "joined.ecsv": write_joined_ecsv,
    "compound.h5": write_compound,
    "tall.npz": lambda path: np.savez(path, **{name: values[:, None] for name, values in PLACES.items()}),
    "structured.npy": lambda path: np.save(path, Table(PLACES).as_array()),
    "columns.npz": lambda path: np.savez_compressed(path, **PLACES, note="a scalar", names=np.array([{}, {}, {}])),
    "pandas.parquet": lambda path: pd.DataFrame(PLACES).convert_dtypes().set_index("ra").to_parquet(path),
    "astropy.parquet": lambda path: Table(PLACES | {"ra": PLACES["ra"] / 15 * units.hourangle}).write(path),
    "one_row.fits": lambda path: Table({name: [values] for name, values in PLACES.items()}).write(path),
    "fits.cat": lambda path: Table(PLACES).write(path, format="fits"),
    "unpacked.csv.gz": lambda path: path.write_text(pd.DataFrame(PLACES).to_csv()),
    "windows.ecsv": write_on_windows,
    "astropy.tbl": lambda path: Table(PLACES).write(path, format="ipac"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_further_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    catalog = read_catalog(tmp_path / name)
    np.testing.assert_allclose([catalog.ra, catalog.dec, catalog.z], list(PLACES.values()))


def test_a_plain_array_needs_its_columns_named(tmp_path):
    np.save(tmp_path / "t.npy", np.column_stack([PLACES["z"], PLACES["ra"], PLACES["dec"]]))
    with pytest.raises(InputError, match="among col0, col1, col2; .*catalog.columns.ra="):
        read_catalog(tmp_path / "t.npy")
    layout = Layout(columns={"ra": "col1", "dec": "col2", "z": "col0"})
    assert read_catalog(tmp_path / "t.npy", layout=layout).dec == pytest.approx(PLACES["dec"])


def test_parquet_without_pyarrow_says_what_to_install(tmp_path, monkeypatch):
    pd.DataFrame(PLACES).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_catalog(tmp_path / "t.parquet")


@pytest.mark.parametrize("name", ["t.fits", "t.h5", "t.npz", "t.parquet", "t.npy", "named.npz", "transposed.npz"])
def test_a_box_with_three_components_in_a_column(tmp_path, rng, name):
    positions = rng.uniform(0, 100, (200, 3))
    velocities = rng.normal(0, 300, (200, 3))
    path = tmp_path / name
    layout = Layout("data")
    if name == "t.fits":
        Table({"Position": 500 * positions * units.kpc, "Velocity": velocities}).write(path)
    elif name == "t.h5":
        with h5py.File(path, "w") as file:
            file.create_group("halos").update({"Coordinates": positions, "Velocities": velocities})
    elif name == "t.npz":
        np.savez(path, pos=positions, vel=velocities)
    elif name == "transposed.npz":
        np.savez(path, pos=positions.T, vel=velocities.T)
    elif name == "t.parquet":
        pd.DataFrame({"x": list(positions), "v": list(velocities)}).to_parquet(path)
    elif name == "t.npy":
        np.save(path, np.hstack([positions, velocities]))
    else:
        np.savez(path, GroupPos=1000 * positions, GroupVel=velocities)
        layout = Layout("data", columns={"x": "GroupPos", "vx": "GroupVel"}, units={"x": "ckpc/h"})
    points = box_points(read_table(path, layout), path, size=100, h=2.0, layout=layout, cuts=Cuts())
    np.testing.assert_allclose(points.positions, positions)
    np.testing.assert_allclose(points.velocities, velocities)


def zipped(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "ra,dec,z\n1,2,0.1\n")


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("t.xlsx", lambda path: zipped(path, "xl/workbook.xml"), "a spreadsheet"),
        ("t.zip", lambda path: zipped(path, "t.csv"), "an archive"),
        ("t.csv.bz2", lambda path: path.write_bytes(bz2.compress(b"ra,dec,z")), "an archive"),
        ("t.asdf", lambda path: path.write_bytes(b"#ASDF 1.0.0\n"), "ASDF"),
        ("t.pkl", lambda path: path.write_bytes(pickle.dumps(PLACES)), "a pickle"),
        ("t.npy", lambda path: np.save(path, np.array([PLACES])), "pickled objects"),
        ("t.fits", lambda path: path.write_text("<!DOCTYPE html><title>404</title>"), "a web page"),
        ("t.json", lambda path: pd.DataFrame(PLACES).to_json(path), "JSON"),
        ("t.feather", lambda path: pd.DataFrame(PLACES).to_feather(path), "unknown binary format"),
        ("t.csv", lambda path: path.write_text("ra,dec,z\n1,2,0.1\n", encoding="utf-16"), "not UTF-8"),
    ],
)
def test_an_unsupported_file_is_called_what_it_is(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause) as refusal:
        read_catalog(tmp_path / name)
    assert "damaged" not in str(refusal.value) and "truncated" not in str(refusal.value)


@pytest.mark.parametrize("name", ["t.fits", "t.vot", "t.npz", "t.h5", "t.npy", "t.parquet"])
def test_a_truncated_file_is_called_so(tmp_path, name):
    path = tmp_path / name
    columns = {column: np.resize(values, 3000) for column, values in PLACES.items()}
    if name == "t.npy":
        np.save(path, Table(columns).as_array())
    elif name == "t.parquet":
        pd.DataFrame(columns).to_parquet(path)
    else:
        write_two(path, {"clusters": columns})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        read_catalog(path)
