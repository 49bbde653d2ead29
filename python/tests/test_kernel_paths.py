"""Inputs on which the CPU kernels skip work: masks with constant runs, and rows that cannot hold the extremum."""

import numpy as np
import pytest
import tenferro

ROW_LENGTH = 70


@pytest.mark.parametrize("first_value", [False, True])
@pytest.mark.parametrize("boundaries", [(), (1,), (33,), (ROW_LENGTH - 1,), (20, 50), (20, 21, 50)])
def test_where_with_constant_runs(first_value: bool, boundaries: tuple[int, ...]) -> None:
    mask = np.full(ROW_LENGTH, first_value)
    for boundary in boundaries:
        mask[boundary:] ^= True
    x = np.arange(1.0, ROW_LENGTH + 1)
    np.testing.assert_array_equal(tenferro.where(mask, x, -x), np.where(mask, x, -x))


@pytest.mark.parametrize("special_value", [9.0, -9.0, np.nan])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_first_extremum_among_rows(rng: np.random.Generator, special_value: float, is_transposed: bool) -> None:
    x = rng.uniform(-1, 1, (40, ROW_LENGTH))
    x[[5, 18, 30], [60, 40, 3]] = special_value
    view = x.T if is_transposed else x
    assert tenferro.argmax(view) == np.argmax(view)
    assert tenferro.argmin(view) == np.argmin(view)
