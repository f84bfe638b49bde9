"""Catalogues to and from the forms that people hold."""

import warnings
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import Table

from ksznet.catalog import COLUMNS, Catalog, Cuts, Points, Provenance
from ksznet.config.tables import CatalogColumn
from ksznet.errors import InputError
from ksznet.io.boxes import write_points
from ksznet.io.catalogs import as_catalog, read_catalog, write_catalog
from ksznet.io.tables import read_table
from ksznet.physics.cosmology import Cosmology


@pytest.fixture
def catalog(scattered):
    extra = {
        "row": np.arange(4),
        "name": np.array(["A", "B", "C", "D"]),
        "fluxes": np.arange(8.0).reshape(4, 2),
        "radius": np.arange(4.0),
        "small": np.array([-3, 0, 1, 2], np.int8),
        "flag": np.array([True, False, True, True]),
    }
    provenance = Provenance("galaxies", "flownet", "posterior", 0.8)
    moved = replace(scattered(4), cosmology=Cosmology(omega_m=0.31, h=0.68), provenance=provenance)
    return moved.with_columns(extra, units={"fluxes": "mJy", "radius": "Mpc/h"})


def assert_same(found, catalog):
    assert (found.cosmology, found.provenance, found.units) == (catalog.cosmology, catalog.provenance, catalog.units)
    assert list(found.columns) == list(catalog.columns)
    for name, values in catalog.columns.items():
        np.testing.assert_array_equal(found[name].astype(values.dtype), values)


@pytest.mark.parametrize("form", [Catalog.to_table, Catalog.to_pandas])
def test_tables_and_frames_round_trip(catalog, form):
    assert_same(as_catalog(form(catalog)), catalog)
    assert_same(as_catalog(form(catalog)[1:3]), catalog.select(slice(1, 3)))
    assert as_catalog(catalog) is catalog


def test_changing_the_table_leaves_the_catalogue(catalog):
    table = catalog.to_table()
    table["z"] += 1
    assert catalog.z.max() < 1


@pytest.mark.parametrize("export", ["e.ecsv", "e.fits", "e.h5", "e.parquet"])
def test_a_file_opens_with_no_warning_and_its_exports_lose_nothing(tmp_path, catalog, export):
    options = {"path": "t", "serialize_meta": True} if export == "e.h5" else {}
    with warnings.catch_warnings(action="error"):
        write_catalog(tmp_path / "v.fits", catalog)
        table = Table.read(tmp_path / "v.fits")
        table.write(tmp_path / export, **options)
    assert table["m500"].tolist() == catalog.m500.tolist() and table["v_los"].unit == "km/s"
    for name in ("v.fits", export):
        cuts = Cuts()
        assert_same(read_catalog(tmp_path / name, cuts=cuts), catalog)
        assert cuts.assumptions == []


def test_odd_names_are_kept_apart_and_open_with_no_warning(tmp_path):
    odd = {"θ": [1], "": [2], "a" * 70: [3], "a" * 71: [4]}
    with warnings.catch_warnings(action="error"):
        write_catalog(tmp_path / "v.fits", {"ra": [30], "dec": [1], "z": [0.1]} | odd)
        assert list(Table.read(tmp_path / "v.fits")[0])[-4:] == [1, 2, 3, 4]


def test_a_box_opens_with_no_warning(tmp_path):
    write_points(tmp_path / "b.fits", Points(np.ones((2, 3)), np.ones((2, 3)), np.ones(2)), {}, {})
    with warnings.catch_warnings(action="error"):
        assert Table.read(tmp_path / "b.fits")["x"].unit is None  # to astropy, Mpc/h is a speed
    assert read_table(tmp_path / "b.fits").units == ["Mpc/h"] * 3 + ["km s-1"] * 3 + ["Msun/h"]


def test_a_given_cosmology_replaces_the_stored_one(catalog):
    assert read_catalog(catalog.to_table(), {"h": 0.5}).cosmology == Cosmology(omega_m=0.31, h=0.5)
    assert read_catalog(catalog.to_table(), Cosmology()).cosmology == Cosmology()


def test_a_catalogue_is_made_of_lists_series_and_quantities():
    catalog = Catalog(
        ra=[np.pi, 0] * units.rad,
        dec=pd.Series([1, 2], index=[7, 8]),
        z=np.ma.masked_array([0.1, 0.2], [False, True]),
        m500=Table({"m": [1e14, 2e14] * units.Msun})["m"],
        cosmology=Cosmology(h=0.5),
    )
    first = catalog.select(np.array([0]))
    assert [first.ra, first.dec, first.m500] == [180, 1, 5e13] and np.isnan(catalog.z[1])


def test_dropped_rows_of_a_frame_are_reported(caplog, monkeypatch):
    monkeypatch.setattr("ksznet.io.catalogs.log.handlers", [caplog.handler])
    frame = pd.DataFrame({"RA": [30, 40], "DEC": [1, 2], "z": pd.array([0.1, None], "Float64")})
    assert len(as_catalog(frame)) == 1 and "Dropped 1 rows of the table: no redshift" in caplog.text
    with pytest.raises(InputError, match="a list is no catalogue"):
        as_catalog([1, 2])


def test_each_known_column_has_its_options():
    assert list(get_args(CatalogColumn)) == list(COLUMNS)
