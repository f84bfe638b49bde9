"""What each option may hold."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from ksznet.errors import InputError


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]


def _number(low: float = -math.inf, high: float = math.inf, whole: bool = False, above: bool = False) -> Rule:
    bounds = f"from {low:g} to {high:g}" if high < math.inf else f"above {low:g}" if above else f"of {low:g} or more"
    kinds = (int,) if whole else (int, float)
    return Rule(
        f"a {'whole ' if whole else ''}number" + (f" {bounds}" if low > -math.inf else ""),
        lambda x: type(x) in kinds and math.isfinite(x) and low <= x <= high and not (above and x == low),
    )


def _choice(*names: Any) -> Rule:
    return Rule(f"one of {', '.join(map(str, names))}", lambda x: x in names)


def _either(*rules: Rule) -> Rule:
    return Rule(", or ".join(rule.wanted for rule in rules), lambda x: any(rule.accepts(x) for rule in rules))


def _list(item: Rule, least: int = 1) -> Rule:
    return Rule(
        f"a list, each item {item.wanted}",
        lambda x: isinstance(x, list) and len(x) >= least and all(map(item.accepts, x)),
    )


def _rising(least: int, most: int) -> Rule:
    count = f"{least}" if least == most else f"{least} to {most}"
    return Rule(
        f"a list of {count} rising numbers, none negative",
        lambda x: _list(_SIZE, least).accepts(x) and len(x) <= most and all(a < b for a, b in pairwise(x)),
    )


def _optional(rule: Rule) -> Rule:
    return _either(rule, Rule("null", lambda x: x is None))


def _count(least: int, most: float = math.inf) -> Rule:
    return _number(least, most, whole=True)


_SIZE, _POSITIVE = _number(0), _number(0, above=True)
_FLAG = Rule("true or false", lambda x: isinstance(x, bool))
_TEXT = Rule("text", lambda x: isinstance(x, str))
_TEXTS = _either(_TEXT, _list(_TEXT, 0))
_RESAMPLES = _count(100, 10**6)

# Files that a run reads. Their sizes and times are recorded, so that a result is never reused for changed input.
PATHS = (
    r"checkpoint|runs|(catalog|galaxies|data|map)\.path|data\.clusters|galaxies\.(randoms|mask)"
    r"|map\.(mask|halves|beam_file|ivar|other_paths)|mock\.survey\.footprint"
)
# Options that hold free text, which Hydra's grammar must not see.
TEXTS = (
    PATHS + r"|out|cache|wandb\.(project|entity)|.*\.(columns|units)\.\w+|map\.unit|stack\.split|catalog\.fallback_z"
)

_RULES: dict[str, Rule] = {
    r"runs|galaxies\.(path|randoms|mask)|map\.(mask|other_paths)|mock\.survey\.footprint": _optional(_TEXTS),
    r"map\.halves": _optional(Rule("a list of two files", lambda x: _list(_TEXT).accepts(x) and len(x) == 2)),
    TEXTS: _optional(_TEXT),
    "seed": _count(0),
    r"trainer\.workers": _optional(_count(0)),
    r"overwrite|data\.redshift_space|nulls\.simulated_cmb|mock\.sky\.(cmb|halves)|stack\.(image|table)": _FLAG,
    "device": _choice("auto", "cpu", "cuda"),
    "threads": _optional(_count(1)),
    r"wandb\.mode": _choice("auto", "online", "offline", "disabled"),
    r"cosmology\.omega_m": _optional(_number(0.05, 1)),
    r"cosmology\.omega_b": _optional(_number(0.01, 0.1)),
    r"cosmology\.(h|sigma8|n_s)|catalog\.h": _optional(_number(0.3, 1.5)),
    r"(model|study)\.name|data\.kind": _TEXT,
    r"model\.filters": _list(_count(1)),
    r"model\.(dense|cube_cells|neighbours|width|pair_width)|data\.draws": _count(1),
    r"trainer\.(max_epochs|patience|batch_size|devices|nodes|boxes|views|rounds)": _count(1),
    r"model\.(cell_size|learning_rate)|data\.velocity_factor|gas\.(beta|core|extent|scale|alpha)": _POSITIVE,
    r"model\.(smoothing|bias)|data\.(box|min_mass|min_tracer_mass)|catalog\.min_mass": _optional(_POSITIVE),
    r"data\.redshift": _optional(_number(0, 9)),
    r"map\.beam_arcmin": _optional(_number(0, 600)),
    r"data\.buffer|gas\.injected": _optional(_SIZE),
    r"trainer\.precision": _choice("auto", "bf16", 32),
    r"(catalog|galaxies)\.z_range": _optional(_rising(2, 2)),
    r"stack\.filter": _optional(_either(_rising(2, 2), Rule("auto", lambda x: x == "auto"))),
    r"catalog\.richness": _optional(Rule("[column, slope, intercept]", lambda x: isinstance(x, list) and len(x) == 3)),
    r"catalog\.flags\.\w+": _optional(_number()),
    r"galaxies\.weight_factors": _list(_list(_TEXT), 0),
    r"(map\.(mask_)?|galaxies\.mask_)frame": _optional(_choice("galactic", "equatorial")),
    r"map\.(mask_)?ordering": _optional(_choice("ring", "nested")),
    r"map\.field": _optional(_either(_TEXT, _count(0))),
    r"map\.mask_field": _optional(_either(_TEXT, _count(0), _list(_optional(_either(_TEXT, _count(0)))))),
    r"map\.other_beams": _list(_either(_SIZE, _TEXT), 0),
    r"stack\.probe": _choice("profile", "apertures"),
    r"stack\.bins": _optional(_rising(1, 201)),
    r"stack\.unit": _optional(_choice("theta500", "arcmin", "deg")),
    r"stack\.weights": _choice("smooth", "paper", "uniform"),
    r"stack\.estimator": _choice("matched", "profile"),
    r"stack\.max_masked|mock\.sky\.f_gas": _number(0, 1),
    r"stack\.r_v": _optional(_number(0.01, 1)),
    r"stack\.bootstraps": _RESAMPLES,
    r"stack\.split_edges": _optional(_list(_number(), 2)),
    r"nulls\.(random_positions|shuffles)": _count(0, 10**6),
    r"catalog\.mass_definition": _choice("500c", "200c", "200m"),
    r"model\.features": _list(
        _choice("m500", "z", *(f"{a}_{b}" for a in ("mean", "std", "aperture") for b in ("inner", "outer")))
    ),
    r"model\.min_data_in_leaf|data\.n_(train|validation)|pairwise\.regions": _count(1),
    r"model\.(num_leaves|folds)|study\.realisations": _count(2),
    r"model\.grid\.\w+": _optional(_list(_POSITIVE)),
    r"data\.(beam_arcmin|noise_uk_arcmin|test_min_mass)|pairwise\.sigma_z|study\.sigma": _POSITIVE,
    r"data\.universes": _list(Rule("five numbers", lambda x: _list(_SIZE).accepts(x) and len(x) == 5), 0),
    r"data\.contaminants": _list(_choice("cmb", "noise"), 0),
    r"pairwise\.edges": _optional(_rising(2, 1001)),
    r"pairwise\.covariance": _choice("resampled", "jackknife"),
    r"pairwise\.tau": _optional(_POSITIVE),
    r"pairwise\.(linear_from|tau_systematic)|mock\.highres\.tsz": _SIZE,
    r"mock\.highres\.gas": _choice("fiducial", "rich"),
    r"mock\.highres\.(\w*area_deg2|pixel_arcmin|z_max|min_m500)": _POSITIVE,
    r"gas\.profile": _choice("beta", "gnfw"),
    r"gas\.gamma": _number(0, 2),
    r"mock\.layout": _choice("plain", "surveys"),
    r"mock\.box\.mesh": _count(16, 2048),
    r"mock\.box\.steps": _count(2),
    r"mock\.box\.redshift": _number(0, 5),
    r"mock\.(box\.(size|min_halo_mass)|galaxies\.\w+|min_m500|survey\.(area_deg2|randoms|min_m500))": _POSITIVE,
    r"mock\.survey\.n_of_z": _list(Rule("[z, density]", lambda x: _list(_SIZE).accepts(x) and len(x) == 2), 2),
    r"mock\.survey\.cluster_z_range": _rising(2, 2),
    r"mock\.sky\.nside": _choice(*(2**n for n in range(4, 14))),
    r"mock\.sky\.bands": _list(_choice(100, 143, 217, 353)),
    r"mock\.sky\.point_sources": _count(0),
    r"mock\.(mass_scatter_dex|sky\.(noise|tsz|galactic_cut_deg))": _SIZE,
}


def flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each option's dotted name and value."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def check_options(config: dict[str, Any]) -> None:
    for name, value in flatten(config):
        rule = next((rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, name)), None)
        if rule is None:
            raise InputError(f"there is no option '{name}'; --help lists the options")
        if not rule.accepts(value):
            raise InputError(f"{name} must be {rule.wanted}, not {value!r}")
