"""Fit the planner's market, and write ratiorl/planner/fits.json.

    python benchmarks/planner_fit.py long_world.csv

The table has country, year, and the nominal returns stocks, bonds, bills and inflation. It comes
from the Macrohistory Database, whose licence lets the repository hold the fitted figures only.
"""

import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ratiorl.planner import model
from ratiorl.planner.history import LongHistory
from ratiorl.planner.model import BALANCED, RATE_NAMES, Fit, Fits, Model, Paths, Year, rate_level

CREDIT = (
    "Fitted to 16 countries, 1870-2020, from Jordà, Knoll, Kuvshinov, Schularick and Taylor "
    "(2019), 'The Rate of Return on Everything, 1870-2015' (data under CC BY-NC-SA 4.0)."
)
CASH_BANDS = (-0.6, -0.25, -0.1, -0.04, 0.0, 0.03, 0.07)  # of a year's real log return
PRIOR_YEARS = 5  # each band of cash borrows this many years' stocks and bonds from all of them
SHOCKS = 40


def fit(table: pd.DataFrame) -> Fit:
    history = LongHistory.of(table)
    level, next_level = rate_level(history.recent)
    band = np.searchsorted(CASH_BANDS, history.cash)
    growth = np.array([history.stocks, history.bonds])

    moments, shocks = {}, []
    for each in np.unique(band):
        weights = (band == each) + PRIOR_YEARS / len(band)
        spread = np.cov(np.log(growth), aweights=weights, ddof=0)
        mean = np.average(growth, axis=1, weights=weights)
        moments[each] = *mean, spread[0, 0], spread[1, 1], spread[0, 1]
        logs, mix = np.log(history.mix(BALANCED)), np.array([BALANCED, 1 - BALANCED])
        centred = logs[band == each] - np.average(logs, weights=weights)
        shocks += list(centred / np.sqrt(mix @ spread @ mix))

    seen = np.bincount(level, minlength=len(RATE_NAMES))
    kinds = pd.Series(history.cash).groupby([level, next_level, band]).agg(["size", "mean"])
    years = [
        Year(int(now), int(then), *_rounded([size / seen[now], cash, *moments[each]]))
        for (now, then, each), size, cash in kinds.itertuples()
    ]
    groups = np.array(
        [x.mean() for x in np.array_split(np.repeat(np.sort(shocks), SHOCKS), SHOCKS)]
    )
    return Fit(
        _rounded(seen / seen.sum()),
        years,
        _rounded((groups - groups.mean()) / groups.std()),
        _rounded(history.volatilities()),
        *_rounded([_premium_error(history)]),
    )


def as_it_was(table: pd.DataFrame) -> Fit:
    """A fit that mimics one country's own cohorts, as a calculator would replay them.

    Its premium is certain, and it recovers from shocks enough to match their spread at 20 years.
    It grows as they did, which is not the mean of all years: few cohorts hold the first and last.
    """
    edges, plain = np.arange(21.0), msgspec.structs.replace(fit(table), premium_error=0.0)

    lived = LongHistory.of(table).cohorts(edges, 0.1)[1]
    drawn = Model(plain, 0.1).paths(edges, 20_000, None, seed=0)
    cash = np.log(lived.cash).mean() - np.log(drawn.cash).mean()
    factor = np.exp(np.log(lived.balanced).mean() - np.log(drawn.balanced).mean())
    plain.years = [
        x._replace(
            cash=round(x.cash + float(cash), 6),
            stocks=round(x.stocks * float(factor), 6),
            bonds=round(x.bonds * float(factor), 6),
        )
        for x in plain.years
    ]

    def spread(paths: Paths) -> float:
        return float(np.log(paths.cash * paths.balanced).sum(axis=0).std())

    def excess(reversion: float) -> float:
        tried = Model(msgspec.structs.replace(plain, reversion=reversion), 0.1)
        return spread(tried.paths(edges, 20_000, None, seed=0)) - spread(lived)

    return msgspec.structs.replace(plain, reversion=round(brentq(excess, 0, 1), 3))


def _premium_error(history: LongHistory) -> float:
    """Countries rise and fall together, so a calendar year counts as one observation."""
    growth = pd.Series(history.mix(BALANCED))
    yearly = growth.groupby(history.labels.start).mean()
    return float(yearly.sem() / np.log(growth).std())


def _rounded(values: object) -> list[float]:
    return np.round(np.asarray(values, float), 6).tolist()


if __name__ == "__main__":
    world = pd.read_csv(sys.argv[1])
    text = msgspec.json.encode(Fits(CREDIT, fit(world), as_it_was(world[world.country == "USA"])))
    lines = text.replace(b"],", b"],\n").replace(b"},", b"},\n").replace(b'",', b'",\n')
    Path(model.__file__).with_name("fits.json").write_bytes(lines + b"\n")
