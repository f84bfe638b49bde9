import gzip
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ksznet.catalog import Cuts, Provenance
from ksznet.errors import InputError
from ksznet.io.boxes import box_points
from ksznet.io.catalogs import read_catalog, write_catalog
from ksznet.io.checks import first_occurrence
from ksznet.io.columns import Layout
from ksznet.io.recipes import Recipe
from ksznet.io.tables import read_table
from ksznet.io.units import convert
from ksznet.physics.cosmology import Cosmology

CLEAN = (
    "name,ra,dec,z,m500,v_los\nA,350.5,-10.25,0.3,2e14,120.5\nB,20.5,45.5,0.45,1e14,-80.5\nC,21.5,5.5,0.5,3e14,15.5\n"
)
HEADER, *ROWS = CLEAN.splitlines()
FIRST = f"{HEADER}\n{ROWS[0]}\n{ROWS[1]}\n"
UNITS = ",deg,deg,,Msun/h,km/s"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper(),
    "byte-order mark": "\ufeff" + "\n".join(line.partition(",")[2] for line in CLEAN.splitlines()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "comments": "# ra, dec and z of 3 clusters\n#\n" + CLEAN.replace("\nB", "\n# a remark\nB"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "title": "My clusters, 2024,,,,\n,,,,,\n" + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("\nB", "\n\n,,,,,\nB") + ",,,,,\n\n",
    "quoted": "\n".join(",".join(f'"{field}"' for field in line.split(",")) for line in CLEAN.splitlines()),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "negative ra": CLEAN.replace("350.5", "-9.5"),
    "vizier": "#RESOURCE=yCat\n\nWHL;RAJ2000;DEJ2000;zsp;M500;vlos\n ;deg;deg; ;Msun/h;km/s\n-;---;---;--;--;--\n"
    + "\n".join(ROWS).replace(",", ";"),
    "units in names": "name,RA (deg),Dec [deg],z,M500 [1e14 Msun/h],v_los [m/s]\n"
    "A,350.5,-10.25,0.3,2,120500\nB,20.5,45.5,0.45,1,-80500\nC,21.5,5.5,0.5,3,15500",
    "commented units": "# name ra dec z m500 v_los\n# - deg deg - Msun/h m/s\n"
    "A 350.5 -10.25 0.3 2e14 120500 # nearby\nB 20.5 45.5 0.45 1e14 -80500\nC 21.5 5.5 0.5 3e14 15500",
    "epochs": CLEAN.replace("ra,dec", "RA(J2000),Dec(J2000)"),
    "near duplicates": CLEAN + "A2,350.5001,-10.25,0.3001,2e14,9",
    "an impossible velocity": CLEAN + "D,1,2,0.1,1e14,99000\nE,2,2,0.1,1e14,-9999.99",
    "an X-ray temperature": CLEAN.replace("\n", ",3\n").replace("v_los,3", "v_los,temperature [keV]"),
    "duplicates and gaps": f"{CLEAN}{ROWS[0]}\nD,1,2,-1,1e14,5\nE,1,2,nan,1e14,5\nF,,2,0.1,1e14,5"
    "\nG,3,2,0.1,1e14,-9999",
    "a spreadsheet's error first": CLEAN.replace("\nA,", "\n#N/A,").replace("\nB,", "\n#REF!,"),
    "numbered columns": "#name(0) ra(1) dec(2) z(3) m500(4) v_los(5)\n" + "\n".join(ROWS).replace(",", " "),
    "a remark that names columns": CLEAN.replace("\nB", "\n# ra dec z checked\nB"),
    "joined": f"{FIRST}{HEADER}\n{ROWS[2]}\n",
    "joined, with an empty part": f"{HEADER}\n{FIRST}{HEADER}\n{ROWS[2]}\n{HEADER}\n",
    "joined with another name for the names": f"{FIRST}{HEADER.replace('name', 'id')}\n{ROWS[2]}",
    "joined in another order": FIRST + "DEC,RA,v_los,z,m500\n5.5,21.5,15.5,0.5,3e14\n",
    "joined with titles and marks": f"\ufeffNorth, 2024\n{FIRST}\n\ufeffSouth, 2024\n# remark\n{HEADER}\n{ROWS[2]}",
    "joined with a mark before the header": f"\ufeff{FIRST}\ufeff{HEADER}\n{ROWS[2]}",
    "joined with another separator": FIRST + f"{HEADER}\n{ROWS[2]}".replace(",", ";").replace(".", ","),
    "joined with commented headers": f"# {FIRST}# dec ra v_los z m500\n5.5 21.5 15.5 0.5 3e14".replace(",", " "),
    "joined with rows of units": f"{HEADER}\n{UNITS}\n{ROWS[0]}\n{HEADER}\n{UNITS}\n{ROWS[1]}\n{ROWS[2]}",
    "joined in other units": FIRST.replace("v_los", "v_los[km/s]") + "ra,dec,z,m500,v_los[m/s]\n21.5,5.5,.5,3e14,15500",
    "sexagesimal": CLEAN.replace("350.5,-10.25", "23:22:00,-10:15:00")
    .replace("20.5,45.5", "01 22 00.0,+45 30 00")
    .replace("21.5,5.5", "1h26m00s,5d30m00s"),
    "ipac": "\\ a remark\n|name|   ra|   dec|   z|m500|v_los|\n|char| real|  real|real|real| real|\n"
    "    A 350.5 -10.25  0.3 2e14 120.5\n    B  20.5   45.5 0.45 1e14 -80.5\n    C  21.5    5.5  0.5 3e14  15.5\n",
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in (HEADER, "-,-,-,-,-,-", *ROWS)),
}


def assert_clean(catalog):
    expected = [[350.5, 20.5, 21.5], [-10.25, 45.5, 5.5], [0.3, 0.45, 0.5], [2e14, 1e14, 3e14], [120.5, -80.5, 15.5]]
    np.testing.assert_allclose([catalog.ra, catalog.dec, catalog.z, catalog.m500, catalog.v_los], expected, rtol=1e-6)


def read(tmp_path, text, layout=None, **options):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_catalog(tmp_path / "t.csv", layout=layout or Layout(), **{"needs": ["v_los"]} | options)


@pytest.mark.parametrize("kind", SAVED)
def test_text_as_people_save_it(tmp_path, kind):
    assert_clean(read(tmp_path, SAVED[kind]))


@pytest.mark.parametrize("name", ["t.fits", "t.fits.gz", "t.ecsv", "t.vot", "t.h5", "columns.h5", "t.csv.gz"])
def test_other_formats(tmp_path, name):
    table, path = Table.read(CLEAN + "D,1,1,0.1,1e14,1", format="csv"), tmp_path / name
    table["z"] = MaskedColumn(table["z"], dtype=">f4", mask=[0, 0, 0, 1])
    if name == "t.csv.gz":
        path.write_bytes(gzip.compress(CLEAN.encode()))
    elif name == "columns.h5":
        with h5py.File(path, "w") as file:
            file.update({column: table[column][:3] for column in table.colnames[1:]})
    elif name == "t.h5":
        table[:3].filled().write(path, path="clusters")
    else:
        table.write(path, format="votable" if name == "t.vot" else None)
    assert_clean(read_catalog(path))


def test_a_journals_table_and_vizier_files(tmp_path):
    table = Table.read(CLEAN, format="csv")
    table.write(tmp_path / "journal.txt", format="ascii.mrt")
    assert_clean(read_catalog(tmp_path / "journal.txt"))
    description, rule, rows = (tmp_path / "journal.txt").read_text().rpartition("-" * 80 + "\n")
    (tmp_path / "ReadMe").write_text(description + rule)
    (tmp_path / "table.dat").write_text(rows)
    assert_clean(read_catalog(tmp_path / "table.dat"))


def test_provenance_follows_the_column_and_survives_an_export(tmp_path):
    catalog = read(tmp_path, CLEAN)
    write_catalog(tmp_path / "v.fits", replace(catalog, v_true=-catalog.v_los, provenance=Provenance("map")))
    Table.read(tmp_path / "v.fits").write(tmp_path / "v.csv")
    assert read_catalog(tmp_path / "v.csv").provenance.source == "map"
    assert read_catalog(tmp_path / "v.fits", layout=Layout(columns={"v_los": "v_true"})).provenance.source == "truth"


def test_every_dropped_row_is_counted(tmp_path):
    cuts = Cuts()
    read(tmp_path, SAVED["duplicates and gaps"], cuts=cuts, recipe=Recipe(z_range=(0.05, 0.48), min_mass=5e13))
    removed = {entry["cut"]: entry["removed"] for entry in cuts.entries}
    assert removed == {"no position": 1, "no redshift": 2, "z outside 0.05–0.48": 1, "no v_los": 1, "duplicate": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("v_los", "speed"), "no column 'v_los' among name, ra.*catalog.columns.v_los"),
        (CLEAN.replace("e14", ""), "no halo mass.*catalog.units.m500"),
        (CLEAN.replace("2e14", "14.3").replace("1e14", "14").replace("3e14", "14.5"), "log10"),
        (CLEAN.replace("0.45", "about 0.4"), "'about 0.4' in data row 2"),
        (CLEAN.replace("name", "RA"), "could each be ra"),
        (CLEAN.replace("ra,dec", "dec,ra").replace("20.5", "120.5"), "dec values lie beyond"),
        (CLEAN.replace("m500", "m500 [km]"), "cannot be converted"),
        (CLEAN + "D,1,2,3,4,5,6,7\n", "differ in length"),
        (CLEAN.replace(",", " ").replace("0.45", ""), "data row 2 has 5 fields"),
        (CLEAN.replace("name", "redshift"), "could each be z"),
        ("ra,dec,z,v_los\n" + "".join(f"{i / 10},{i / 50},0.1,{i}\n" for i in range(60)), "could be radians"),
        (HEADER + "\n", "no header|no rows"),
        ("\n".join(ROWS), "no header"),
        ("ra;dec;z;v_los\n1;2;0.1;1,234\n2;3;0.2;2,100\n", "decimals or thousands"),
        (FIRST + "ra,dec,z,m500,speed\n1,2,0.1,1e14,5", "joins tables with other columns"),
        (
            FIRST + "ra[rad],dec,z,m500,v_los\n1,2,0.1,1e14,5",
            "have ra.* in no stated unit and in rad",
        ),
        (CLEAN.replace(",z,", ",cz,"), "never reaches 100 km/s"),
        (f"{ROWS[2]}\n{FIRST}", "stands above the header"),
        (CLEAN.replace("350.5", "23:22:00"), "'20.5' in data row 2; it must be sexagesimal"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"t\.csv: .*({cause})"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("value", "unit", "target", "expected"),
    [
        (2, "10^14 Msol", "Msun/h", 1.4e14),
        (14, "log10(Msun/h)", "Msun/h", 1e14),
        (1, "1e10 h^-1 M_sun", "Msun/h", 1e10),
        (1500, "kpc/h", "Mpc/h", 1.5),
        (10, "Mpc", "Mpc/h", 7),
        (np.pi, "radians", "deg", 180),
        (2, "K_CMB", "uK", 2e6),
        (3, "km s-1", "km/s", 3),
        (1, "10+14solMass", "Msun/h", 7e13),
        (14, "[Msun]", "Msun/h", 7e13),
        (2, "solMass / littleh", "Msun/h", 2),
        (2, "h", "deg", 30),
        (2, "hourangle", "deg", 30),
        (500, "ckpc/h", "Mpc/h", 0.5),
    ],
)
def test_units(value, unit, target, expected):
    assert convert(np.array(float(value)), unit, target, 0.7) == pytest.approx(expected)


def test_a_written_catalogue_comes_back_whole(tmp_path):
    catalog = read(tmp_path, CLEAN.replace("A,", "Abell é,"))
    write_catalog(tmp_path / "out.fits", catalog)
    again = read_catalog(tmp_path / "out.fits")
    assert_clean(again)
    assert list(again.extra["name"]) == ["Abell \\xe9", "B", "C"] and list(again.extra["row"]) == [0, 1, 2]


@pytest.mark.parametrize(("scale", "cause"), [(1000, "does not fit data.box=100"), (0.1, "does not fit")])
def test_box_positions_in_another_unit_are_refused(tmp_path, rng, scale, cause):
    Table(rng.uniform(0, 100 * scale, (500, 3)), names=list("xyz")).write(tmp_path / "b.csv")
    with pytest.raises(InputError, match=cause):
        box_points(read_table(tmp_path / "b.csv"), "b.csv", 100, 0.7, Layout("data"), Cuts())


def test_websky_is_streamed_and_converted(tmp_path):
    cosmology, rows = Cosmology(0.31, 0.68), np.zeros((3, 10), "<f4")
    rows[:, :7] = [[0, 1000, 0, 5, 200, 7, 12], [0, 0, 2000, 0, 0, -300, 10], [500, 0, 0, 0, 0, 0, 1]]
    path = tmp_path / "halos.pksc"
    path.write_bytes(np.array([3, 0, 0], "<i4").tobytes() + rows.tobytes())
    options = {
        "layout": Layout(columns={"m500": "m200m"}),
        "recipe": Recipe(mass_definition="200m", min_mass=1e13),
        "cuts": Cuts(),
    }
    catalog = read_catalog(path, cosmology, **options)
    np.testing.assert_allclose([catalog.ra[0], catalog.dec[1], *catalog.v_los], [90, 90, 200, -300])
    assert 0.45 < catalog.m500[0] / (4 * np.pi / 3 * 2.775e11 * 0.31 * 0.68**2 * 12**3 * 0.68) < 0.65
    assert cosmology.distance(catalog.z[0]) == pytest.approx(680 + 200 / cosmology.conformal_hubble(0.24), abs=0.05)
    assert options["cuts"].entries[0]["removed"] == 1
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        read_catalog(path, cosmology, **options)


def test_real_files(shared):
    psz2 = read_catalog(
        shared / "catalogs/HFI_PCCS_SZ-union_R2.08.fits", Cosmology(h=0.7), Layout(columns={"m500": "MSZ"})
    )
    assert len(psz2) == 1653 - 559 and 3e14 < np.median(psz2.m500) < 4e14
    assert read_catalog(shared / "catalogs/testCat.csv").z[0] == pytest.approx(0.2335485)
    path = shared / "halos/pinocchio.2.0000.example.catalog.out"
    table = read_table(path)
    halos = box_points(table, path, 500, 0.7, Layout("data"), Cuts())
    assert table.header["REDSHIFT"] == 2 and list(halos.positions[0]) == [19.42, 316.44, 157.74]


@given(st.integers(0, 1000), st.integers(2, 5))
def test_joined_files_give_the_rows_of_their_parts(tmp_path_factory, seed, n_parts):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        rng.uniform([30, -80, 0.1, -500], [350, 80, 1, 500], (12, 4)), columns=["ra", "dec", "z", "v_los"]
    )
    text = ""
    for part in np.array_split(np.arange(len(rows)), n_parts):
        shuffled = rows.loc[part, rng.permutation(rows.columns)]
        text += rng.choice(["", "\ufeff", "A title\n", "# "]) + shuffled.to_csv(
            index=False, sep=rng.choice(list(",; \t"))
        )
    pd.testing.assert_frame_equal(read(tmp_path_factory.mktemp("joined"), text).to_pandas()[rows.columns], rows)


@given(st.integers(0, 1000), st.sampled_from([1.0, 30.0, 300.0, 3000.0]))
def test_repeats_are_those_of_a_double_loop(seed, spread):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-spread, spread, (300, 3))
    points = rng.permutation(np.vstack([points, points + rng.normal(0, 0.5, points.shape)]))
    repeated = np.tril(cdist(points, points) <= 1, -1).any(1)
    np.testing.assert_array_equal(first_occurrence(points * 1e-3, 1e-3), ~repeated)
    assert first_occurrence(np.vstack([points, points[:9]]), 0.0).tolist() == [True] * 600 + [False] * 9
