"""The cells of one column as numbers, however they were typed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array

if TYPE_CHECKING:
    import pandas as pd

_MISSING = ["", "nan", "none", "null", "na", "n/a", "#n/a", "<na>", "--"]
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_FORTRAN_EXPONENT = r"(?<=\d)d(?=[-+]?\d)"
_SEXAGESIMAL = r"[-+]?\d+(?:(?::|\s+|[hʰ°]\s*)\d+.*|d\s*\d+\s*[m'′].*)"


def to_float(column: Any, name: str) -> Array:
    """The column called `name` as float64, with NaN where a value is masked or missing."""
    if np.ndim(column) != 1:
        raise InputError(f"column {name} holds an array in each row, where one number is needed")
    if column.dtype.kind in "fiub":
        return np.ma.filled(column.astype(np.float64), np.nan)
    import pandas as pd

    text = _with_decimal_points(_tidy(column), name)
    values = pd.to_numeric(text.str.replace(_FORTRAN_EXPONENT, "e", regex=True), errors="coerce")
    _refuse_any(text[values.isna() & text.notna()], name, "a plain number")
    return values.to_numpy(float)


def is_sexagesimal(column: Any) -> bool:
    """Whether a column holds angles as text, such as 15:00:08.2, 15 00 08.2 or 15h00m08.2s."""
    if np.ndim(column) != 1 or column.dtype.kind not in "OSU":
        return False
    return bool(_tidy(column).str.fullmatch(_SEXAGESIMAL, na=False).any())


def sexagesimal_degrees(column: Any, name: str, unit: str) -> Array:
    """Such angles in degrees. `unit`, "hourangle" or "deg", is that of the first field where no letter states it."""
    from astropy.coordinates import Angle

    text = _tidy(column).str.replace(",", ".")
    given = text.dropna()
    _refuse_any(given[~given.str.fullmatch(_SEXAGESIMAL)], name, "sexagesimal, like the others")
    degrees = np.full(len(text), np.nan)
    degrees[given.index] = Angle(given.tolist(), unit=unit).deg
    return degrees


def _tidy(column: Any) -> "pd.Series":
    """The cells as lower-case text, and NaN for each way to write that there is none."""
    import pandas as pd

    text = pd.Series(np.ma.filled(column, "").astype(str))
    text = text.str.strip().str.replace("−", "-").str.lower()
    return text.mask(text.isin(_MISSING))


def _with_decimal_points(text: "pd.Series", name: str) -> "pd.Series":
    """Commas mark decimals in a column that has no points."""
    with_comma = text[text.str.contains(",", na=False)]
    if with_comma.empty or text.str.contains(".", regex=False, na=False).any():
        return text
    if with_comma.str.fullmatch(_THOUSANDS).all():
        raise InputError(
            f"in column {name}, the comma of '{with_comma.iloc[0]}' could mark decimals or thousands; use points"
        )
    return text.str.replace(",", ".")


def _refuse_any(cells: "pd.Series", name: str, wanted: str) -> None:
    if len(cells):
        raise InputError(f"column {name} holds '{cells.iloc[0]}' in data row {cells.index[0] + 1}; it must be {wanted}")
