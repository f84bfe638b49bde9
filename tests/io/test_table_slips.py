"""Values that stand for nothing, and columns that hold something else than their place says."""

import numpy as np
import pytest

from ksznet import Catalog, Cosmology, Cuts, InputError, Layout, read_catalog
from ksznet.catalog import Provenance

ROWS = 400


@pytest.fixture
def columns(rng):
    places = {"ra": rng.uniform(100, 200, ROWS), "dec": rng.uniform(0, 50, ROWS), "z": rng.uniform(0.02, 0.05, ROWS)}
    return places | {"v_los": rng.normal(0, 300, ROWS)}


@pytest.mark.parametrize("marks", [{"v_los": -99}, {"v_los": 999.9}, {"z": 9.99}, {"ra": 0, "dec": 0}], ids=str)
def test_rows_with_a_marker_are_dropped_and_counted(columns, marks):
    for name, marker in marks.items():
        columns[name][:30] = marker
    cuts = Cuts()
    catalog = read_catalog(columns, cuts=cuts, uses=["v_los"])
    np.testing.assert_array_equal(catalog["row"], np.arange(30, ROWS))
    assert [entry["removed"] for entry in cuts.entries] == [30]


def test_whole_velocities_may_be_99(rng):
    size = 20_000
    columns = {"ra": rng.uniform(0, 360, size), "dec": rng.uniform(-50, 50, size), "z": rng.uniform(0.1, 1, size)}
    velocities = np.rint(rng.normal(0, 200, size))
    assert np.count_nonzero(velocities == -99) > 20
    np.testing.assert_array_equal(read_catalog(columns | {"v_los": velocities}).v_los, velocities)


def test_velocities_must_be_peculiar_and_in_km_per_s(columns):
    over_c = columns | {"v_los": columns["v_los"] / 299792}
    with pytest.raises(InputError, match="catalog.units.v_los='299792 km/s'"):
        read_catalog(over_c)
    stated = read_catalog(over_c, layout=Layout(units={"v_los": "299792 km/s"}))
    np.testing.assert_allclose(stated.v_los, columns["v_los"])
    with pytest.raises(InputError, match="as cz is"):
        read_catalog(columns | {"v_los": 299792 * columns["z"]})


@pytest.mark.parametrize(
    ("name", "value"), [("M500_Msun", 2e14), ("M500c_1e14Msun", 2), ("m500_msun_h", 1e14), ("logM500_Msunh", 14)]
)
def test_a_mass_has_the_unit_that_ends_its_name(columns, name, value):
    table = columns | {name: np.full(ROWS, value)}
    np.testing.assert_allclose(read_catalog(table, Cosmology(h=0.5), Layout(columns={"m500": name})).m500, 1e14)


def test_an_export_that_lost_its_cosmology_says_so(columns, tmp_path):
    catalog = Catalog(**columns, cosmology=Cosmology(h=0.6), provenance=Provenance("galaxies"))
    catalog.to_table().write(tmp_path / "v.vot", format="votable")
    for given, is_assumed in ((None, True), ({"h": 0.6}, False)):
        cuts = Cuts()
        read_catalog(tmp_path / "v.vot", given, cuts=cuts)
        assert ("WMAP7" in cuts.assumed()) == is_assumed


def test_the_summary_names_each_file_and_each_assumption_once():
    cuts = Cuts()
    assert cuts.assumed() == ""
    for file in ("north.csv", "south.csv"):
        cuts.assume(file, "ra and dec", "deg")
        cuts.assume(file, "cz", "km/s")
    cuts.assume("map.fits", "pixels", "K")
    assert cuts.assumed().endswith(": ra and dec in deg, cz in km/s (north.csv, south.csv); pixels in K (map.fits).")
