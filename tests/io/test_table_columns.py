"""What a table's columns mean: frames, angles, redshifts and mass definitions."""

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import votable
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from ksznet.catalog import Cuts
from ksznet.errors import InputError
from ksznet.io.catalogs import read_catalog
from ksznet.io.columns import Layout
from ksznet.io.recipes import Recipe
from ksznet.physics.cosmology import Cosmology

SKY = SkyCoord([10.0, 187.7, 300], [-0.5, 12.4, -60], unit="deg")
Z = np.array([0.1, 0.2, 0.3])
PLACES = {"ra": SKY.ra.deg, "dec": SKY.dec.deg, "z": Z}
C_KMS = 299_792.458


def in_frame(frame, lon="ra", lat="dec", **header):
    there = SKY.transform_to(frame).spherical
    return Table({lon: there.lon.deg, lat: there.lat.deg, "z": Z}, meta=header)


def assert_in_place(catalog):
    assert SkyCoord(catalog.ra, catalog.dec, unit="deg").separation(SKY).arcsec.max() < 0.1


@pytest.mark.parametrize(
    ("frame", "names", "header"),
    [
        ("fk4", ("RA", "DEC"), {"RADESYS": "FK4"}),
        ("fk4", ("RA", "DEC"), {"EQUINOX": 1950.0}),
        ("fk4", ("RA", "DEC"), {"EPOCH": 1950.0}),
        ("fk4", ("RAB1950", "DEB1950"), {}),
        ("fk4", ("RA (B1950)", "Dec (B1950)"), {}),
        ("fk4", ("_RA.B1950", "_DE.B1950"), {}),
        (FK4(equinox="B1900"), ("RA1900", "DE1900"), {}),
        (FK4(equinox="B1900"), ("RA", "DEC"), {"RADECSYS": "FK4", "EQUINOX": "B1900"}),
        (FK5(equinox="J1975"), ("RA", "DEC"), {"RADESYS": "FK5", "EQUINOX": 1975.0}),
        (FK5(equinox="J2025"), ("RA", "DEC"), {"EQUINOX": 2025}),
        ("icrs", ("RA", "DEC"), {"RADESYS": "ICRS", "EQUINOX": 2000.0, "EPOCH": 2016.0, "COORDSYS": "C"}),
        ("icrs", ("RA", "DEC"), {"EQUINOX": "J2000", "COORDSYS": "EQUATORIAL"}),
        ("icrs", ("RAJ2000", "DEJ2000"), {"EQUINOX": 1950.0}),
        ("icrs", ("lon", "lat"), {"COORDSYS": "C"}),
        ("galactic", ("GLON", "GLAT"), {"RADESYS": "FK5", "EQUINOX": 2000.0}),
        ("galactic", ("l", "b"), {}),
        ("galactic", ("long[deg]", "lat[deg]"), {}),
        ("galactic", ("coord.l", "coord.b"), {}),
        ("supergalactic", ("SGL", "SGB"), {}),
        ("barycentricmeanecliptic", ("ELON", "ELAT"), {}),
        ("barycentricmeanecliptic", ("lon", "lat"), {"COORDSYS": "ECLIPTIC"}),
    ],
)
def test_frames_that_names_and_headers_state(tmp_path, frame, names, header):
    in_frame(frame, *names, **header).write(tmp_path / "t.fits")
    assert_in_place(read_catalog(tmp_path / "t.fits"))


def test_the_galactic_centre_is_where_it_is_known_to_be():
    catalog = read_catalog({"glon": [0.0, 5], "glat": [0.0, np.nan], "z": [0.1, 0.1]})
    assert [*catalog.ra, *catalog.dec] == pytest.approx([266.405, -28.936], abs=1e-3)


@pytest.mark.parametrize(
    ("frame", "system", "equinox"),
    [("fk4", "eq_FK4", "B1950"), (FK5(equinox="J1975"), "eq_FK5", "J1975"), ("galactic", "galactic", None)],
)
@pytest.mark.parametrize("referred_to", [True, False])
def test_a_votables_coordinate_system(tmp_path, frame, system, equinox, referred_to):
    file = votable.from_table(in_frame(frame, *(("lon", "lat") if system == "galactic" else ("ra", "dec"))))
    file.resources[0].coordinate_systems.append(votable.tree.CooSys(ID="frame", system=system, equinox=equinox))
    for number, field in enumerate(file.get_first_table().fields):
        field.ref = "frame" if referred_to and number < 2 else None
    file.to_xml(str(tmp_path / "t.vot"))
    assert_in_place(read_catalog(tmp_path / "t.vot"))


@pytest.mark.parametrize("name", ["t.ecsv", "t.fits", "t.parquet", None])
@pytest.mark.parametrize("frame", ["galactic", FK4(equinox="B1900")])
def test_a_skycoord_column(tmp_path, name, frame):
    table = Table({"position": SKY.transform_to(frame), "z": Z})
    if name:
        table.write(tmp_path / name)
    assert_in_place(read_catalog(tmp_path / name if name else table))


def test_the_user_states_or_settles_the_frame():
    assert_in_place(read_catalog(in_frame("fk4"), layout=Layout(frame="B1950")))
    table = in_frame("galactic", COORDSYS="G")
    with pytest.raises(InputError, match="COORDSYS = G.*catalog.frame="):
        read_catalog(table)
    assert_in_place(read_catalog(table, layout=Layout(frame="galactic")))
    table.rename_columns(["ra", "dec"], ["GLON", "GLAT"])
    table["RA"] = SKY.ra.deg
    with pytest.raises(InputError, match="RA and GLAT are not a pair"):
        read_catalog(table)
    table["DEC"] = SKY.dec.deg
    assert_in_place(read_catalog(table))
    with pytest.raises(InputError, match="could be Galactic, or in the ICRS"):
        read_catalog(in_frame("icrs", "lon", "lat", RADESYS="ICRS"))
    with pytest.raises(InputError, match="frame 'GAPPT'.*catalog.frame="):
        read_catalog(in_frame("icrs", RADESYS="GAPPT"))


@pytest.mark.parametrize("separator", [":", " ", "fromunit"])
def test_sexagesimal_text(tmp_path, separator):
    text = {"ra": SKY.ra.to_string("hour", sep=separator), "dec": SKY.dec.to_string(sep=separator), "z": Z}
    for name in ("t.csv", "t.fits"):
        Table(text).write(tmp_path / name)
        assert_in_place(read_catalog(tmp_path / name))


def test_sexagesimal_degrees_must_be_stated():
    text = {"ra": SKY.ra.to_string(sep=":"), "dec": SKY.dec.to_string(sep=":"), "z": Z}
    with pytest.raises(InputError, match="not in hours.*catalog.units.ra=deg"):
        read_catalog(text)
    assert_in_place(read_catalog(text, layout=Layout(units={"ra": "deg"})))


def test_a_position_split_over_seven_columns():
    ra = dict(zip(("RAh", "RAm", "RAs"), SKY.ra.hms, strict=True))
    dec = dict(zip(("DEd", "DEm", "DEs"), SKY.dec.signed_dms[1:], strict=True))
    assert_in_place(read_catalog(ra | {"DE-": ["-", "+", "-"]} | dec | {"z": Z}))


@pytest.mark.parametrize(("ra", "dec"), [((0, 360), (-80, 80)), ((110, 260), (-3, 68)), ((-45, 45), (-10, 36))])
def test_hours_are_asked_about_and_then_read(rng, ra, dec):
    degrees = rng.uniform(*ra, 100) % 360
    table = {"ra": degrees / 15, "dec": rng.uniform(*dec, 100), "z": np.full(100, 0.1)}
    with pytest.raises(InputError, match="could be in hours.*catalog.units.ra=hourangle"):
        read_catalog(table)
    assert read_catalog(table, layout=Layout(units={"ra": "hourangle"})).ra == pytest.approx(degrees)


@given(st.integers(0, 1000), st.floats(7, 24), st.floats(0.2, 2), st.integers(30, 300))
def test_a_patch_in_degrees_is_never_taken_for_hours(seed, width, aspect, n):
    rng = np.random.default_rng(seed)
    table = {"ra": rng.uniform(0, width, n), "dec": rng.uniform(0, aspect * width, n), "z": rng.uniform(0.1, 1, n)}
    assert len(read_catalog(table)) == n


@pytest.mark.parametrize(
    ("name", "scale", "layout", "shift"),
    [
        ("cz", C_KMS, Layout(), 0),
        ("z [km/s]", C_KMS, Layout(), 0),
        ("Vcmb", C_KMS, Layout(), 0),
        ("z", C_KMS, Layout(units={"z": "km/s"}), 0),
        ("czHelio[m/s]", 1000 * C_KMS, Layout(), 1),
        ("z_hel", 1, Layout(), 1),
        ("z", 1, Layout(redshift_frame="heliocentric"), 1),
        ("zhelio", 1, Layout(redshift_frame="cmb"), 0),
    ],
)
def test_redshifts_come_in_the_cmbs_frame(name, scale, layout, shift):
    """The Sun moves at 370 km/s, so what lies ahead is farther than it seems, and what lies behind is nearer."""
    table = {"l": [264.021, 84.021, 174.021, 0], "b": [48.253, -48.253, 0, 0], name: scale * np.array([0.02] * 3 + [0])}
    expected = 0.02 * C_KMS + shift * 1.02 * 369.82 * np.array([1, -1, 0])
    assert read_catalog(table, layout=layout).z * C_KMS == pytest.approx(expected, abs=0.5)


def nfw_m500(mass, overdensity, concentration):
    """Solved directly, for a halo whose mean density is `overdensity` times the critical one."""

    def enclosed(x):
        return np.log1p(concentration * x) - concentration * x / (1 + concentration * x)

    radius = brentq(lambda x: overdensity * enclosed(x) / enclosed(1) / x**3 - 500, 0.1, 1)
    return mass * enclosed(radius) / enclosed(1)


@pytest.mark.parametrize(
    ("name", "named", "stated", "definition"),
    [
        ("M200c", False, None, "200c"),
        ("M200c", True, None, "200c"),
        ("Group_M_Crit200", True, None, "200c"),
        ("M200_m [Msun/h]", False, None, "200m"),
        ("M200", False, "200m", "200m"),
        ("m500", False, "200c", "200c"),
        ("Mvir", False, None, "vir"),
        ("M500cCal", True, None, "500c"),
        ("M_2013", True, None, "500c"),
    ],
)
def test_other_masses_are_converted(name, named, stated, definition):
    omega_m = 0.272 * 1.1**3 / Cosmology().expansion(0.1) ** 2
    virial = 18 * np.pi**2 + 82 * (omega_m - 1) - 39 * (omega_m - 1) ** 2  # Bryan & Norman (1998)
    expected = {
        "500c": 2e14,
        "200c": nfw_m500(2e14, 200, 5.71 * 100**-0.084 * 1.1**-0.47),
        "200m": nfw_m500(2e14, 200 * omega_m, 10.14 * 100**-0.081 * 1.1**-1.01),
        "vir": nfw_m500(2e14, virial, 7.85 * 100**-0.081 * 1.1**-0.71),
    }
    layout = Layout(columns={"m500": name} if named else {})
    catalog = read_catalog(PLACES | {name: np.full(3, 2e14)}, layout=layout, recipe=Recipe(mass_definition=stated))
    assert catalog.m500[0] == pytest.approx(expected[definition], rel=0.002)


@pytest.mark.parametrize(
    ("name", "stated", "cause"),
    [
        ("M200", None, "could be M200c or M200m.*catalog.mass_definition="),
        ("M200", "500c", "holds M200, but catalog.mass_definition=500c"),
        ("M200c", "500c", "holds M200c, but"),
        ("M500c", "200m", "holds M500c, but"),
        ("M2500", None, "holds M2500c, and ksznet converts only"),
        ("M500m", None, "holds M500m"),
    ],
)
def test_a_doubtful_mass_is_refused(name, stated, cause):
    with pytest.raises(InputError, match=cause):
        read_catalog(
            PLACES | {name: [2e14] * 3}, layout=Layout(columns={"m500": name}), recipe=Recipe(mass_definition=stated)
        )


def test_m500_is_preferred_and_an_unusable_mass_is_only_carried():
    assert read_catalog(PLACES | {"M200c": [3e14] * 3, "M500": [2e14] * 3}).m500[0] == 2e14
    catalog = read_catalog(PLACES | {"Mvir": [3.0] * 3})
    assert catalog.m500 is None and catalog["Mvir"][0] == 3
    with pytest.raises(InputError, match="catalog.units.m500="):
        read_catalog(PLACES | {"Mvir": [3.0] * 3}, needs=["m500"])


def test_what_was_assumed_is_noted():
    cuts = Cuts()
    table = {"lon": [30.0], "lat": [5.0], "cz": [3000.0], "m500": [1e14], "v_los": [3.0] * units.km / units.s}
    read_catalog(table, cuts=cuts)
    assert [line.removeprefix("the table: ") for line in cuts.assumptions] == [
        "lon and lat in deg",
        "lon and lat in Galactic coordinates",
        "cz in km/s",
        "cz in the CMB's frame",
        "m500 in Msun/h",
    ]
