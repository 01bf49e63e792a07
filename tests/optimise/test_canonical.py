import cvxpy as cp
import numpy as np
import pytest

from ratiorl.optimise.ratios.canonical import canonical_form

SHAPES = ((3, 2), (2,))
calls = []


def model(matrix, prices):
    calls.append(1)
    x = cp.Variable(2, bounds=[0, 7])
    return cp.Problem(cp.Maximize(prices @ x), [matrix @ x <= 5, x[0] - 2 * x[1] <= prices[1] + 1])


@pytest.fixture
def form(tmp_path, monkeypatch):
    """The form as a new process would get it, with a cache of its own."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: canonical_form.__wrapped__(model, "HIGHS", SHAPES)


def assert_fills_as_cvxpy_would(form):
    matrix, prices = np.array([[1.5, -2], [0.25, 4], [0, 0]]), np.array([3, -0.5])
    expected, filled = (
        model(matrix, prices).get_problem_data("HIGHS")[0],
        form.fill(matrix[:2], prices),
    )
    np.testing.assert_array_equal(filled["A"], expected["A"].toarray())
    for name in ("b", "c", "lower_bounds", "upper_bounds"):
        np.testing.assert_array_equal(filled[name], expected[name])


def test_a_kept_form_needs_no_cvxpy_and_gives_what_cvxpy_would(form):
    form()
    calls.clear()
    kept = form()
    assert not calls
    assert_fills_as_cvxpy_would(kept)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_form_is_made_again(form, tmp_path, share):
    form()
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert_fills_as_cvxpy_would(form())


def test_a_cache_that_cannot_be_written_is_done_without(form, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert_fills_as_cvxpy_would(form())
