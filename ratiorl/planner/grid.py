"""Where the solver's nodes go: over the wealths at which a decision matters, step by step."""

import numpy as np

from ratiorl.planner.model import Model
from ratiorl.planner.money import cash_needed
from ratiorl.planner.terms import Terms

NODES_PER_DEVIATION = 14  # across one step's standard deviation, fully invested
MOST_NODES = 180_000  # over all steps
LEAST_POINTS = 300
FEE_NODES = 3  # above the wealth that secures the goal, so that a last sale can be paid for


def starting_wealth(terms: Terms) -> float:
    """The solver's total is log(wealth ÷ this). A start from nothing is one from next to it."""
    return max(terms.capital, 1e-9 * terms.scale)


def grid_for(terms: Terms, model: Model, steps: int) -> dict:
    """The solver's `grid` and `bounds`."""
    logs = np.log(model.outcomes.relative)
    drift = model.chance @ logs / model.regimes
    deviation = np.sqrt(model.chance @ (logs - drift) ** 2 / model.regimes)
    flows, cash, start = terms.schedule(steps), np.log(model.cash_growth), starting_wealth(terms)
    secure = cash_needed(terms.goal, flows, model.cash_growth)
    low, high = np.log(np.array(_span(terms, model, flows, secure, drift, deviation)) / start)

    # Cash is exact along one path of nodes: to the goal, or from the start if nothing flows.
    anchor = cash * np.arange(steps + 1)
    if flows.any():
        floor = cash_needed(terms.floor, flows, model.cash_growth)
        line = np.where(floor > 0, floor, secure) if terms.limits else secure
        anchor = np.log(line / start, out=high.copy(), where=line > 0)
    low[0], high[0] = min(low[0], -deviation), max(high[0], deviation)
    if not terms.capital:
        high[0] = anchor[0] = deviation
    spacing = max(deviation / NODES_PER_DEVIATION, (high - low).sum() / MOST_NODES)
    spacing = min(spacing, np.median(high - low) / LEAST_POINTS)
    top = anchor + spacing * (np.ceil((high - anchor) / spacing - 1e-6) + FEE_NODES)
    gaps = np.ceil((top - low) / spacing)
    bounds = np.c_[top - gaps * spacing, top].repeat(2, axis=0)[:-1]
    bounds[1::2] += cash / 2  # between a trade and the market's move
    return {"grid": int(gaps.max()) + 1, "bounds": bounds}


def _span(
    terms: Terms,
    model: Model,
    flows: np.ndarray,
    secure: np.ndarray,
    drift: float,
    deviation: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest wealth worth a node, at each step."""
    steps, growth = len(flows), model.cash_growth
    age, spread = np.arange(steps + 1), deviation * np.sqrt(len(flows))
    arriving = np.r_[starting_wealth(terms), flows]
    deposits, withdrawals = arriving.clip(0), (-arriving).clip(0)

    def grown(amounts: np.ndarray, log_growth: np.ndarray | float) -> np.ndarray:
        return np.convolve(amounts, growth**age * np.exp(log_growth))[: steps + 1]

    margin = min(2 * spread, 0.7)  # for an account that has strayed from the plan
    unlucky = (min(drift, 0) - deviation**2 / 2) * age - 3.5 * deviation * np.sqrt(age) - margin
    low = grown(deposits, unlucky) - grown(withdrawals, 0)
    if flows.any():  # Far less than one flow is as good as nothing.
        low = np.maximum(low, min(np.abs(flows[flows != 0]).min(), terms.scale / 100) / 4)
        low = np.maximum(low, terms.scale * 1e-5)
    if terms.objective != "goal" or model.outcomes.base_exposure:
        high = grown(deposits, 0).max() * np.exp(max(drift, 0) * steps + 5 * spread)
        high = np.maximum(high, secure * np.exp(margin))
        return low * np.exp(-3 * (spread - deviation * np.sqrt(age))) ** (not flows.any()), high

    if terms.max_shortfall is None and (terms.floor or terms.draws):
        # With no deposit to come, little depends on the wealth far below what secures the floor.
        left = steps - age
        depth = np.minimum(3 * deviation * np.sqrt(left) + max(drift, 0) * left, 2.5) + margin
        hopeless = cash_needed(terms.floor, flows, growth) * np.exp(-depth)
        low = np.where(age >= np.flatnonzero(deposits)[-1], np.maximum(low, hopeless), low)
    # Above the wealth that secures the goal, cash is best.
    high = np.where(secure > 0, secure, 2 * low)
    return np.minimum(low, high * np.exp(-margin)), high
