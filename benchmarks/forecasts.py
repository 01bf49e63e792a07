"""Portfolios from views, and today's risk, against skfolio.

Each library uses its own risk model, so the answers are alike but not equal: the notes say how far.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from skfolio import Portfolio, RiskMeasure
from skfolio.optimization import MeanRisk, ObjectiveFunction
from skfolio.prior import BlackLitterman

import ratiorl as rr
from benchmarks.harness import Row, panel, timed

ROWS = 1009  # four years


def _repeats(prices: pd.DataFrame) -> int:
    """A job of milliseconds needs more runs for a steady time. Both sides get as many."""
    return 30 if prices.shape[1] < 100 else 3


def black_litterman(prices: pd.DataFrame) -> Row:
    """Five views and five relative ones, from prices to the weights with the best ratio."""
    prices = prices.set_axis([f"S{i}" for i in range(prices.shape[1])], axis=1)
    views = {f"S{i}": 0.05 * (i + 1) for i in range(5)}
    views |= {f"S{i} over S{i + 5}": 0.04 for i in range(5, 10)}
    daily = [f"{key.replace('over', '-')} == {x / 252:.10f}" for key, x in views.items()]

    def theirs() -> np.ndarray:
        prior = BlackLitterman(daily, view_confidences=[0.5] * len(daily))
        model = MeanRisk(ObjectiveFunction.MAXIMIZE_RATIO, prior_estimator=prior)
        return model.fit(prices.tail(505).pct_change().dropna()).weights_

    context = rr.Context(benchmark=dict.fromkeys(prices, 1 / prices.shape[1]))
    market, strategy = rr.Market(prices), rr.MeanRisk(views, confidence=0.5)
    fitted = strategy.fit(market, context)
    seconds, peer = (
        timed(x, _repeats(prices))[0] for x in (lambda: fitted.weights(market), theirs)
    )
    return Row(f"Black-Litterman weights, {prices.shape[1]} stocks", seconds, "skfolio", peer)


def walk(prices: pd.DataFrame) -> Row:
    """A monthly walk on a score. skfolio only optimises: it keeps no books."""
    scores = prices.shift(21) / prices.shift(252)
    returns = prices.pct_change()

    def ours() -> rr.Comparison:
        market = rr.Market(prices, signals={"score": scores})
        return rr.compare(market, {"s": rr.MeanRisk(scores="score")}, warmup=505, splits="real")

    def theirs() -> None:
        held = None
        for row in range(505, len(prices), 21):
            past, score = returns.iloc[row - 504 : row], scores.iloc[row - 1]
            means = past.std() * (0.08 + 0.05 * (score - score.mean()) / score.std()) / 21**0.5
            model = MeanRisk(
                ObjectiveFunction.MAXIMIZE_RATIO,
                transaction_costs=0.001 / 21,
                previous_weights=held,
            )
            held = model.fit(past - past.mean() + means).weights_

    job = f"A score, walked monthly with costs, {prices.shape[1]} stocks × 2 years"
    return Row(job, timed(ours)[0], "skfolio", timed(theirs, 1, False)[0])


def todays_risk(prices: pd.DataFrame) -> Row:
    """Volatility, CVaR, and each asset's part of the volatility."""
    weights = np.random.default_rng(0).dirichlet(np.ones(prices.shape[1]))

    def ours() -> tuple[np.ndarray, float]:
        found = rr.risk(weights, prices)
        return found.by_asset.volatility[prices.columns].to_numpy(), found.cvar

    def theirs() -> tuple[np.ndarray, float]:
        portfolio = Portfolio(prices.tail(505).pct_change().dropna(), weights)
        return portfolio.contribution(RiskMeasure.STANDARD_DEVIATION), portfolio.cvar

    (seconds, (parts, _)), (peer, (others, _)) = (
        timed(x, _repeats(prices)) for x in (ours, theirs)
    )
    note = f"the parts correlate at {np.corrcoef(parts, others)[0, 1]:.2f}"
    job = f"`rr.risk` with each asset's part, {prices.shape[1]} stocks"
    return Row(job, seconds, "skfolio", peer, note=note)


def run() -> Iterator[Row]:
    markets = [rr.sample_prices().tail(ROWS)]
    if path := panel("us593"):
        markets.append(rr.read_prices(path).tail(ROWS).dropna(axis=1).iloc[:, :500])
    yield from (job(prices) for job in (black_litterman, todays_risk) for prices in markets)
    yield walk(markets[0])
