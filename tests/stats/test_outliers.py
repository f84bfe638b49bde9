import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ksznet.stats.outliers import far_above


@given(st.integers(0, 10**6), st.integers(30, 3000), st.floats(0, 0.4), st.floats(1e-6, 1e6))
def test_exactly_the_planted_values_are_marked(seed, n, share, unit):
    rng = np.random.default_rng(seed)
    sizes = np.abs(rng.normal(size=n))
    planted = rng.permutation(n) < share * n
    sizes[planted] = 10 ** rng.uniform(1.3, 30, planted.sum())
    assert far_above(unit * sizes, 8, share=0.001).tolist() == planted.tolist()


@pytest.mark.parametrize(
    ("last", "limits", "marked"),
    [
        (20, {}, True),
        (9, {"share": 0}, False),
        (np.inf, {}, True),
        (np.nan, {}, False),
        (20, {"share": 5}, False),
        (20, {"floor": 20}, False),
        (20, {"gap": 21}, False),
    ],
)
def test_each_limit_spares_a_value(last, limits, marked):
    assert far_above(np.append(np.ones(100), last), 10, **limits).tolist() == [False] * 100 + [marked]
