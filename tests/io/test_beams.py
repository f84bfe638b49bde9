import healpy as hp
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from ksznet.errors import InputError
from ksznet.io.beams import read_beam
from ksznet.io.describe_maps import describe_beam

ELL = np.arange(4001)
TRUTH = hp.gauss_beam(np.radians(5 / 60), 6000)
B = TRUTH[ELL]


def text(*columns, **options):
    return lambda path: np.savetxt(path, np.column_stack(columns), **options)


def table(**columns):
    return Table(columns).write


FORMS = {
    "Bl.fits": table(TEMPERATURE=B),
    "Wl_217.fits": table(TEMPERATURE=B**2),
    "window.fits": table(TT_2_TT=B**2),
    "no_dipole.fits": table(TEMPERATURE=B * (ELL >= 2)),
    "one_row.fits": table(BL=B[None]),
    "steps.fits": table(b_ell=B[::10], ell=ELL[::10]),
    "error_first.fits.gz": table(ELL=ELL, ERR=B * ELL * 1e-6, BEAM=B),
    "scaled.txt": text(ELL, 7 * B),
    "swapped.txt.gz": text(B[2::50], ELL[2::50]),
    "alone.dat": text(B),
    "modes.txt": text(ELL, B, *[B * ELL * 1e-6] * 4, header="a night beam\nand its error modes"),
    "titled.csv": text(ELL, B, delimiter=",", header="FWHM 5, from 2018\nell,B(l)", comments=""),
    "indexed.csv": pd.DataFrame({"l": ELL[::20], "transfer": B[::20]}).to_csv,
    "array.npy": lambda path: np.save(path, [ELL, B]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_beam(tmp_path, name):
    FORMS[name](tmp_path / name)
    beam = read_beam(tmp_path / name)
    np.testing.assert_allclose(beam(np.arange(6001)), TRUTH, atol=1e-4)
    assert describe_beam(tmp_path / name)[0].startswith("a beam of FWHM 5.00′")


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("beam_full_pa5.txt", text(ELL, B, B, B, B, B), "daytime"),
        ("beam.txt", text(ELL, B, B, B, B, B, header="params_day grel 2.5"), "daytime"),
        ("beam.txt", text(ELL, B * (1 - np.exp(-ELL / 150)), B, B, B, B), "plain b_ℓ"),
        ("beam.txt", text(ELL / 100, B), "plain b_ℓ"),
        ("beam.txt", text(ELL, B, header="theta[arcsec] B"), "profile in angle"),
        ("beam.txt", text(ELL), "multipoles alone"),
        ("beam.txt", text(np.tile(ELL, 2), np.tile(B, 2), header="ell b"), "multipoles repeat"),
    ],
)
def test_what_is_no_transform_of_a_beam_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_beam(tmp_path / name)
    assert cause in describe_beam(tmp_path / name)[0]


@pytest.mark.parametrize("separator", [";", "\t", " "])
@pytest.mark.parametrize("direction", [1, -1])
def test_decimal_commas_and_falling_multipoles(tmp_path, separator, direction):
    rows = [f"{ell}{separator}{TRUTH[ell]:.8f}" for ell in ELL[::10]]
    (tmp_path / "beam.txt").write_text("\n".join(rows[::direction]).replace(".", ","))
    np.testing.assert_allclose(read_beam(tmp_path / "beam.txt")(ELL), TRUTH[ELL], atol=1e-5)
