"""Where a strategy's return, risk, gains and losses came from.

`parts` [period, source] are contributions: each row adds up to that period's return. The
sources are the assets, then cash, financing and costs.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.learners.asset.views import Views

_CELLS_AT_ONCE = 100_000


def linking_factors(returns: np.ndarray, base: np.ndarray, years: float) -> np.ndarray:
    """Period weights that turn `returns - base` into the gap in compound growth a year.

    Returns compound, so their parts do not add up over time. This is Cariño's logarithmic
    linking, scaled to a yearly rate.
    """
    # Ruin is the limit of losing nearly everything, which has a logarithm.
    logs = np.log(np.maximum(1 + np.array([returns, base]), 1e-300))
    with np.errstate(divide="ignore", invalid="ignore"):
        level = np.abs(returns - base) < 1e-9
        factors = np.where(level, np.exp(-logs[1]), (logs[0] - logs[1]) / (returns - base))
    ours, theirs = logs.sum(axis=1) / years
    if abs(ours - theirs) < 1e-9:
        return factors * np.exp(theirs) / years
    growth = np.prod(1 + np.array([returns, base]), axis=1) ** (1 / years)
    return factors * (growth[0] - growth[1]) / (ours - theirs) / years


def attribute(
    parts: pd.DataFrame, returns: np.ndarray, excess: np.ndarray, per_year: float, years: float
) -> pd.DataFrame:
    """Each source's part of growth, of volatility, and of Omega's gains and losses a year.

    A source's risk is its covariance with the portfolio over the portfolio's volatility. Its gain
    is what it earned in the periods that beat the threshold, and its loss what it lost in the rest.
    """
    deviations = (returns - returns.mean()) / max(len(returns) - 1, 1)
    variance = deviations @ returns
    factors = np.array(
        [
            linking_factors(returns, np.zeros_like(returns), years),
            deviations * np.sqrt(per_year / variance) if variance > 1e-20 else 0 * returns,
            (excess > 0) / years,
            (excess < 0) / -years,
        ]
    )
    threshold = np.r_[0, 0, factors[2:] @ (excess - returns)]
    return pd.DataFrame(
        np.vstack([(factors @ parts.to_numpy()).T, threshold]),
        pd.Index([*parts.columns, "threshold"], name="source"),
        ["growth", "risk", "gain", "loss"],
    )


def by_group(table: pd.DataFrame, groups: Mapping[str, Sequence[str]], assets: int) -> pd.DataFrame:
    """The first `assets` rows summed by group. An asset in several is shared equally among them."""
    names = table.index[:assets]
    members = {name: names.isin(list(group)) for name, group in groups.items()}
    ungrouped = ~np.any([np.zeros(assets, dtype=bool), *members.values()], axis=0)
    labels, shares = list(members), list(members.values())
    if ungrouped.any():
        labels, shares = [*labels, "in no group"], [*shares, ungrouped]
    sums = pd.DataFrame(shares / np.sum(shares, axis=0) @ table.to_numpy()[:assets], labels)
    grouped = pd.concat([sums.set_axis(table.columns, axis=1), table.iloc[assets:]])
    return grouped.rename_axis(table.index.name)


def _by_signal(earned: np.ndarray, active: np.ndarray, views: Sequence[Views]) -> np.ndarray:
    """What was `earned` [decision, asset], shared among the signals that argued for each `active`
    weight."""
    scores, effects = np.array([x.scores for x in views]), np.array([x.effects for x in views])
    parts = scores * effects.reshape(len(views), -1, scores.shape[2])
    arguing = np.maximum(parts * np.sign(active)[..., None], 0)
    total = arguing.sum(axis=2)
    return np.tensordot(earned / np.where(total > 0, total, 1), arguing)


def split_gap(
    parts: Sequence[np.ndarray],
    holdings: Sequence[np.ndarray],
    views: Mapping[int, Views],
    years: float,
) -> pd.Series:
    """A learner's lead in growth over its control, by signal; then allocator, exposure and costs.

    The pairs are the learner's and the control's: contributions, and the weights at each period's
    start. `views` are the learner's, by the period that each decision begins.
    """
    (ours, theirs), assets = parts, holdings[0].shape[1]
    factors = linking_factors(ours.sum(axis=1), theirs.sum(axis=1), years)
    # Holding less of everything is a bet on the market, not on any asset.
    own, control = (weights.sum(axis=1) for weights in holdings)
    scale = np.divide(own, control, out=np.ones(len(own)), where=control > 1e-9)
    selection = (ours[:, :assets] - scale[:, None] * theirs[:, :assets]) * factors[:, None]
    credit: dict[str, float] = {}
    firsts, each = np.array(list(views), int), list(views.values())
    earned = np.add.reduceat(selection, firsts)
    active = holdings[0][firsts] - scale[firsts, None] * holdings[1][firsts]

    def batch(k: int) -> tuple[Any, ...]:
        return each[k].signals, each[k].effects.ndim, k * each[k].scores.size // _CELLS_AT_ONCE

    for (signals, *_), numbers in groupby(range(len(each)), batch):
        some = list(numbers)
        shares = _by_signal(earned[some], active[some], [each[k] for k in some])
        for signal, share in zip(signals, shares, strict=True):
            credit[signal] = credit.get(signal, 0.0) + share
    cash, financing, costs = factors @ (ours - theirs)[:, assets:]
    rest = {
        "allocator": selection.sum() - sum(credit.values()),
        "exposure": factors @ ((scale - 1) * theirs[:, :assets].sum(axis=1)) + cash,
        "costs": costs + financing,
    }
    sources = pd.Index([*credit, *rest], name="source")
    return pd.Series([*credit.values(), *rest.values()], sources, name="growth")
