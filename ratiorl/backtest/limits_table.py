"""The mandate as it worked out: each limit beside what was realised."""

import numpy as np
import pandas as pd

from ratiorl.backtest.record import Record, asset_limits


def limits_table(record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    bound = record.limits_bound()
    found = {
        name: _set_and_realised(record, name, summary.loc[name]) for name in set(bound.strategy)
    }
    keys = zip(bound.strategy, bound.limit, strict=True)
    table = pd.DataFrame(
        [found[name].get(limit, (np.nan, np.nan)) for name, limit in keys],
        pd.MultiIndex.from_frame(bound[["strategy", "limit"]]),
        ["setting", "realised"],
        dtype=float,
    )
    dates = bound.dates.to_numpy(dtype=int)
    decided = [len(record.run(name).decisions) for name in bound.strategy]
    return table.assign(dates_bound=dates, share_bound=dates / decided)


def _set_and_realised(
    record: Record, name: str, measures: pd.Series
) -> dict[str, tuple[float | None, float]]:
    """A limit that differs by asset has no one setting."""
    context, run, limits = record.engine.context, record.run(name), record.fitted[name].limits
    targets, found = run.targets, {}
    for limit, (bounds, applies, side) in asset_limits(record.fitted[name]).items():
        same = len(set(bounds[applies])) == 1
        furthest = side * (side * targets[:, applies]).max()
        found[limit] = bounds[applies][0] if same else np.nan, furthest
    for members, (label, group) in zip(limits.members, context.mandate.groups.items(), strict=True):
        found[f"{label} max_weight"] = group.max_weight, (targets @ members).max()
        found[f"{label} min_weight"] = group.min_weight, (targets @ members).min()
    found["max_leverage"] = limits.leverage, np.abs(targets).sum(axis=1).max()
    found["max_tracking_error"] = context.max_tracking_error, measures.get("tracking_error")
    found["target_volatility"] = context.target_volatility, measures.volatility
    found["risk_floor"] = getattr(run.strategy, "risk_floor", None), np.nan
    found["band"] = context.band, np.nan
    if context.max_turnover is not None:
        # The first purchase is made whole.
        trades = record.trades[record.trades.strategy == name]
        by_date = trades.weight.abs().groupby(trades.date).sum()
        found["max_turnover"] = context.max_turnover, by_date.iloc[1:].max() / 2
    return found
