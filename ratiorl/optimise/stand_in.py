"""The weights behind an index of which only the prices are known."""

import numpy as np

_FIRST_RIDGE, _LEAST_RIDGE = 0.3, 0.03  # of a typical asset's variance from the index
_LEAST_DOUBT = 0.3  # the prior's variance for a weight of zero, over that for an average one
_PASSES, _CHECKED_PASSES = 7, (1, 3, 6)
_LATER = 1.3  # An index changes, so later rows are missed by more than those left out.


def stand_in(
    returns: np.ndarray, index: np.ndarray, emphasis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Today's long weights whose shares, had they been held, best followed the index's returns.

    It is a ridge regression with no negative weights, on `returns` [row, asset] whose rows count by
    the square of `emphasis`. The worse the index can be followed, the larger the ridge. Also gives
    its misses [2, row]: as fitted, and as to be expected of new rows, found by leaving out each row
    in turn.
    """
    from scipy.linalg import cho_factor, cho_solve, solve_triangular

    gaps = (1 + returns).clip(1e-6) / (1 + index[:, None]).clip(1e-6)
    # The same shares had a smaller weight then, in an asset that has since beaten the index.
    active = (returns - index[:, None]) * emphasis[:, None] / np.cumprod(gaps[::-1], axis=0)[::-1]
    rows, assets = active.shape
    active /= (unit := max(np.sqrt(np.median((active**2).sum(axis=0))), 1e-12))
    doubt, held, ridge = np.ones(assets), np.ones(assets, bool), _FIRST_RIDGE
    for turn in range(_PASSES):
        scaled = active[:, held] * np.sqrt(doubt[held])
        root = cho_factor(scaled @ scaled.T + ridge * np.eye(rows), lower=True, check_finite=False)
        misses = cho_solve(root, active @ (doubt * held), check_finite=False)
        weights = doubt * (1 - misses @ active)
        misses /= weights[held].sum()
        fitted = -ridge * misses
        if turn in _CHECKED_PASSES:
            left_out = -misses / (solve_triangular(root[0], np.eye(rows), lower=True) ** 2).sum(0)
            # The noise's variance over the prior's, in which a weight varies by its own mean.
            ridge = max(assets**2 * np.mean(left_out**2), _LEAST_RIDGE)
        found = weights.clip(0) * held
        held, found = weights > 0, found / found.sum()
        doubt = _LEAST_DOUBT + (1 - _LEAST_DOUBT) * assets * found  # Large weights vary more.
    return found, np.array([fitted, _LATER * left_out]) * unit / emphasis
