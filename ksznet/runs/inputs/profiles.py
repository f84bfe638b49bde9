"""The profile that `ksznet fit` is given: a finished stack's, or a published one."""

from dataclasses import replace
from pathlib import Path

from ksznet.analysis.gas.curves import CurveFit, compare_curve
from ksznet.analysis.gas.measured import MeasuredProfile
from ksznet.analysis.gas.published import published_profile
from ksznet.config.jobs import FitJob
from ksznet.errors import InputError, blaming
from ksznet.io.beams import as_beam
from ksznet.io.columns import Layout
from ksznet.io.profiles import APERTURE_UNIT, read_curves, read_profile
from ksznet.io.results import read_json
from ksznet.physics.cosmology import Cosmology
from ksznet.runs.gas_files import MEASURED
from ksznet.runs.identity import RESULT


def measured_profile(job: FitJob) -> MeasuredProfile:
    """The profile of `runs` or of `profile.path`."""
    if (job.runs is None) == (job.profile.path is None):
        raise InputError("give either a finished stack with runs=DIR, or a published profile with profile.path=FILE")
    return _published(job) if job.runs is None else _of_stack(job)


def compared_curves(path: str | None, measured: MeasuredProfile) -> dict[str, CurveFit]:
    """Each curve of `profile.curves` against the data."""
    if path is None:
        return {}
    window = measured.window
    radii, curves = read_curves(path, window.unit, APERTURE_UNIT if window.is_apertures else "uK")
    with blaming(path):
        return {name: compare_curve(measured, radii, values) for name, values in curves.items()}


def _published(job: FitJob) -> MeasuredProfile:
    options = job.profile
    beam = job.map.beam_file or job.map.beam_arcmin
    needed = {
        "profile.covariance": options.covariance,
        "profile.z": options.z,
        "profile.v_rms_kms": options.v_rms_kms,
        "catalog.mean_m500": job.catalog.mean_m500,
        "map.beam_file (or map.beam_arcmin)": beam,
    }
    if missing := [name for name, value in needed.items() if value is None]:
        raise InputError(f"{options.path}: a published profile also needs {', '.join(missing)}")
    assert options.path and options.covariance and options.z and options.v_rms_kms and job.catalog.mean_m500

    columns = {str(name): column for name, column in options.columns.items()}
    units = {str(name): unit for name, unit in options.units.items()}
    file = read_profile(options.path, options.covariance, Layout("profile", columns, units))
    known_beam = as_beam(beam)
    with blaming(f"{options.path} with {options.covariance}"):
        return published_profile(
            file.radii,
            file.values,
            file.covariance,
            z=options.z,
            v_rms_kms=options.v_rms_kms,
            mean_m500=job.catalog.mean_m500,
            beam=known_beam,
            pixel_arcmin=options.pixel_arcmin,
            interpolated=options.interpolated,
            cosmology=Cosmology(**job.cosmology.given),
        )


def _of_stack(job: FitJob) -> MeasuredProfile:
    folders = [job.runs] if isinstance(job.runs, str) else job.runs or []
    if len(folders) != 1:
        raise InputError("ksznet fit takes one stack; give runs=DIR, or sweep with -m runs=DIR1,DIR2")
    own_options = [f"profile.{name}" for name in job.profile.model_fields_set - {"curves"}]
    own_options += [f"map.{name}" for name in job.map.model_fields_set]
    if own_options:
        raise InputError(f"a stack knows its own beam, redshifts and errors; drop {', '.join(sorted(own_options))}")

    folder = Path(folders[0]).expanduser()
    if not (folder / MEASURED).is_file():
        reason = read_json(folder / RESULT).get("withheld") or "it is no stack with velocities from this version"
        raise InputError(f"{folder} has no {MEASURED} to fit ({reason}); run ksznet stack again")
    stored = read_json(folder / MEASURED)
    try:
        measured = MeasuredProfile.from_stored(stored)
    except KeyError, TypeError, ValueError:
        raise InputError(f"{folder / MEASURED} is not as ksznet stack wrote it; run that again") from None

    hosts = replace(measured.hosts, cosmology=replace(measured.hosts.cosmology, **job.cosmology.given))
    if job.catalog.mean_m500 is not None:
        if hosts.m500 is not None and not hosts.share_one_mass:
            raise InputError(
                f"the objects of {folder} have masses of their own; drop catalog.mean_m500, "
                "and shift them with gas.normal.mass_bias=[MEAN,SIGMA]"
            )
        hosts = hosts.with_mean_mass(job.catalog.mean_m500)
    return replace(measured, hosts=hosts)
