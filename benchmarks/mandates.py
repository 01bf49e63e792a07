"""One decision of an enhanced-index fund on 500 stocks, beside cvxportfolio on the same problem."""

import tracemalloc
from collections.abc import Iterator

import cvxportfolio as cvx
import numpy as np
import pandas as pd

import ratiorl as rr
from benchmarks.harness import Row, timed
from ratiorl.market.history import History
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.problem import minimise
from ratiorl.optimise.program import TOTAL, Objective, Total
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.strategies.protocol import one_thread

DATES, SECTORS, FEE, AVERSION = 10, 11, 0.001, 0.1


class Fund:
    """Stocks that move with a market and their sectors, a skewed index, and scores by date."""

    def __init__(self, assets: int, **limits: float) -> None:
        rng, names = np.random.default_rng(0), [f"S{i:04}" for i in range(assets)]
        sector, rows = rng.integers(SECTORS, size=assets), 520 + DATES
        returns = rng.normal(0, 0.01, (rows, 1)) * rng.uniform(0.6, 1.4, assets)
        returns += rng.normal(0, 0.007, (rows, SECTORS))[:, sector]
        returns += rng.normal(0, 1, (rows, assets)) * rng.uniform(0.008, 0.025, assets)
        dates = pd.bdate_range("2020-01-01", periods=rows)
        self.prices = pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, names)
        self.index = (sizes := rng.lognormal(0, 1.1, assets)) / sizes.sum()
        self.alphas = 0.003 * (rng.normal(size=assets) + 0.5 * rng.normal(size=(DATES, assets)))
        sectors = dict(zip(names, sector, strict=True))
        mandate = rr.Mandate(
            max_tracking_error=0.015, max_turnover=0.1, sectors=sectors, max_active_sector=0.01,
            **limits,
        )  # fmt: skip
        self.context = rr.Context(benchmark=pd.Series(self.index, names), mandate=mandate)
        self.rulebook = Rulebook.of(self.context, tuple(names))

    def walk(self, history: History) -> list[tuple[Limits, np.ndarray]]:
        """Each date's limits and weights. A new `history` has no risk model yet."""
        held, found = self.index, []
        for k, alphas in enumerate(self.alphas):
            day = Day(history.until(history.length - DATES + k), self.context, held)
            risk, limits = day.risk, self.rulebook.on(day)
            scale = AVERSION / risk.typical**2
            weight = 50.0  # of the whole objective, which brings its slopes near 1
            objective = Objective(
                weight * (alphas + scale * risk.covariance_with(self.index)),
                weight * scale * risk.specific,
                stiffness=100.0,
                loadings=np.sqrt(weight * scale) * risk.loadings,
                aversion=weight * AVERSION,
                held=held,
                linear=np.full(len(held), weight * FEE),
            )
            invested = [Total(np.ones(len(held)), 1.0, TOTAL)]
            held = minimise(objective, limits, day.history.investable[-1], invested)
            found.append((limits, held))
        return found

    def timed_walk(self) -> tuple[float, list[tuple[Limits, np.ndarray]]]:
        histories = [History.of(self.prices) for _ in range(4)]
        seconds, found = timed(lambda: self.walk(histories.pop()))
        return seconds / DATES, found

    def peer(self, limits: Limits, alphas: np.ndarray) -> np.ndarray:
        """It is given our risk model, so its time has no estimation in it."""
        names, risk = self.prices.columns, limits.active_risk.risk

        def variance() -> cvx.FactorModelCovariance:
            loadings = pd.DataFrame(risk.loadings.T, columns=names)
            return cvx.FactorModelCovariance(loadings, pd.Series(risk.specific, names))

        sectors = pd.DataFrame(limits.sums.matrix.T, names)
        policy = cvx.SinglePeriodOptimization(
            cvx.ReturnsForecast(pd.Series(alphas, names))
            - AVERSION / risk.typical**2 / 2 * variance()
            - cvx.TransactionCost(a=FEE, b=None),
            [
                cvx.LongOnly(),
                cvx.NoCash(),
                cvx.TurnoverLimit(limits.trades.high),
                variance() <= limits.active_risk.high**2,
                cvx.FactorMinLimit(sectors, pd.Series(limits.sums.low)),
                cvx.FactorMaxLimit(sectors, pd.Series(limits.sums.high)),
            ],
            benchmark=pd.Series([*self.index, 0], [*names, "cash"]),
            include_cash_return=False,
            solver="CLARABEL",
            ignore_dpp=True,  # Its quickest way, for one solve of this size.
        )
        returns = self.prices.pct_change().tail(3).assign(cash=0.0)
        data = cvx.UserProvidedMarketData(returns, cash_key="cash", min_history=pd.Timedelta(0))
        held = pd.Series([*limits.trades.held, 0], [*names, "cash"])
        return (held + policy.execute(held, data, returns.index[-1])[0])[names].to_numpy()


def run() -> Iterator[Row]:
    job = "An index fund's decision on 500 stocks: tracking error, sectors and turnover"
    with one_thread():
        fund = Fund(500)
        ours, found = fund.timed_walk()
        dates = list(zip(found, fund.alphas, strict=True))
        theirs, peer = timed(lambda: [fund.peer(x, alphas) for (x, _), alphas in dates], 1)
        gap = max(np.abs(x - y).max() for (_, x), y in zip(found, peer, strict=True))
        assert gap < 1e-3, gap
        history = History.of(fund.prices)
        solving = timed(lambda: fund.walk(history))[0] / DATES
        agree = f"Weights agree to {gap:.0e}"
        yield Row(job, solving, "cvxportfolio", theirs / DATES, note=agree)
        yield Row("The same, estimating our risk model too", ours, "cvxportfolio", theirs / DATES)
        few = Fund(500, max_names=150, min_position=0.002)
        yield Row("The same, with at most 150 names of 0.2% or more", few.timed_walk()[0])
        for assets in (1000, 4000):
            fund = Fund(assets)
            seconds, history = fund.timed_walk()[0], History.of(fund.prices)
            tracemalloc.start()
            fund.walk(history)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield Row(
                f"The same on {assets:,} stocks", seconds, note=f"{peak / 1e6:.0f} MB at most"
            )
