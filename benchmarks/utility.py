"""The utility-constrained solver against one HiGHS LP over the same grid."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import highspy
import numpy as np
from scipy import sparse

import ratiorl as rr
from benchmarks.harness import Row, peak_megabytes, timed
from ratiorl.utility import utilities
from ratiorl.utility.grid import Lattice
from ratiorl.utility.reach import Reach

LOSS_CHANCE = 0.05
LP_SECONDS = 8
LOSS = utilities.below(-0.05)


def market(horizon: int, regimes: int = 4, exposures: int = 5, draws: int = 8) -> rr.UtilityMDP:
    """Monthly log growth at each exposure from cash to fully invested, in a few regimes."""
    random = np.random.default_rng(0)
    shocks = random.normal(size=(regimes, draws))
    shocks = (shocks - shocks.mean(axis=1, keepdims=True)) / shocks.std(axis=1, keepdims=True)
    excess = 0.005 + shocks * np.linspace(0.03, 0.06, regimes)[:, None]
    rewards = np.log1p(0.002 + np.linspace(0, 1, exposures)[:, None] * excess[:, None, :])
    following = random.integers(regimes, size=(regimes, 1, draws))
    outcomes = np.stack(np.broadcast_arrays(1 / draws, following, rewards), axis=-1)
    return rr.UtilityMDP(outcomes, horizon=horizon)


def goal(horizon: int) -> utilities.Utility:
    return utilities.at_least(0.006 * horizon)


def solve(horizon: int, points: int):
    return rr.solve_utility(market(horizon), goal(horizon), [(LOSS, LOSS_CHANCE)], grid=points)


def one_lp(
    grid: Lattice, objective, limited, limit: float, presolve: str = "choose"
) -> tuple[float, float | None]:
    """Seconds inside HiGHS and the optimum (None if it found none), over occupation measures.

    Variables are the chance of each (step, state, node, action), for nodes that can be reached.
    """
    kernel, steps = grid.mdp.kernel, grid.reach.steps
    owner = np.repeat(np.arange(grid.mdp.n_states), np.diff(kernel.first_pair))
    pair = np.repeat(np.arange(len(owner)), np.diff(kernel.first_outcome))
    reached = np.flatnonzero(grid.mdp.start) * grid.count[0] - grid.first[0]
    blocks = [[None] * steps for _ in range(steps + 1)]
    for t in range(steps):
        size, later = grid.count[t], grid.count[t + 1]
        nodes = np.arange(size)
        places = nodes + (grid.moves * grid.reach.discounts[t])[:, None]
        places = np.clip(places + grid.first[t] - grid.first[t + 1], 0, later - 1)
        columns, arrive = (pair[:, None] * size + nodes).ravel(), 0
        for node, share in [(np.floor(places), 1 - places % 1), (np.ceil(places), places % 1)]:
            rows = (kernel.next_state[:, None] * later + node).astype(int).ravel()
            arrive += sparse.csr_array(
                ((kernel.probability[:, None] * share).ravel(), (rows, columns)),
                shape=(grid.mdp.n_states * later, len(owner) * size),
            )
        home = (owner[:, None] * size + nodes).ravel()
        used = np.flatnonzero(np.isin(home, reached))
        place = np.searchsorted(reached, home[used]), np.arange(len(used))
        blocks[t][t] = sparse.csr_array((np.ones(len(used)), place))
        reached = np.flatnonzero(arrive[:, used].sum(axis=1))
        blocks[t + 1][t] = -arrive[reached][:, used]
    ends, totals = -blocks[steps][-1], grid.totals[reached % grid.count[-1]]
    blocks[steps][-1] = sparse.csr_array((limited(totals) @ ends)[None])
    matrix = sparse.block_array(blocks, format="csc")
    start = grid.mdp.start[grid.mdp.start > 0]
    flow = np.r_[start, np.zeros(matrix.shape[0] - len(start) - 1)]

    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.sense_ = highspy.ObjSense.kMaximize
    lp.col_cost_ = np.r_[np.zeros(lp.num_col_ - ends.shape[1]), objective(totals) @ ends]
    lp.col_lower_, lp.col_upper_ = np.zeros(lp.num_col_), np.full(lp.num_col_, np.inf)
    lp.row_lower_, lp.row_upper_ = np.r_[flow, -np.inf], np.r_[flow, limit]
    lp.a_matrix_.start_, lp.a_matrix_.index_ = matrix.indptr, matrix.indices
    lp.a_matrix_.value_ = matrix.data
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("solver", "ipm")  # several times faster here than the default, simplex
    highs.setOptionValue("run_crossover", "off")  # it can stall for minutes, and is not needed
    highs.setOptionValue("presolve", presolve)
    highs.setOptionValue("time_limit", float(LP_SECONDS))
    highs.passModel(lp)
    began = time.perf_counter()
    highs.run()
    seconds = time.perf_counter() - began
    solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return seconds, highs.getObjectiveValue() if solved else None


def against_one_lp(horizon: int, points: int) -> Row:
    ours, solution = timed(lambda: solve(horizon, points))
    assert solution.grid == points and solution.achieved[0] <= LOSS_CHANCE
    grid = Lattice.spanning(Reach(market(horizon), 1e-6), points, None)
    peer, optimum = one_lp(grid, goal(horizon), LOSS, LOSS_CHANCE)
    note = f"HiGHS gave up, or reached its limit of {LP_SECONDS} s, with no proven optimum"
    if optimum is not None:
        assert abs(solution.grid_value - optimum) <= solution.gap + 1e-5
        note = f"both find {optimum:.4f} on the grid; ours also evaluates its policy off the grid"
    job = f"Utility solver, {horizon} steps, {points} points"
    return Row(job, ours, "one HiGHS LP", peer, note=note)


def long_run(horizon: int) -> tuple[float, float]:
    """Seconds, and this process's peak memory in MB."""
    mdp, behind_cash = market(horizon), [(utilities.below(0.002 * horizon - 0.05), 0.02)]
    seconds, solution = timed(lambda: rr.solve_utility(mdp, goal(horizon), behind_cash, grid=2001))
    assert solution.multipliers[0] > 0  # a limit that does not bind would make it too easy
    return seconds, peak_megabytes()


def run() -> Iterator[Row]:
    for horizon, points in [(12, 301), (24, 301)]:
        yield against_one_lp(horizon, points)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        (short, _), (long, megabytes) = fresh.map(long_run, [36, 360])
    note = f"peak memory {megabytes:.0f} MB; a ratio of 1 is linear growth"
    yield Row(
        "Utility solver, 360 steps, 2001 points", long, "10 × 36 steps", 10 * short, note=note
    )
    seconds, _ = timed(lambda: rr.plan(rr.sample_prices(), years=5, goal=1.4, floor=0.95))
    yield Row("The default plan, with its alternatives", seconds)
    saver = {"years": 40, "capital": 10_000, "deposit": 500, "goal": 500_000}
    seconds, _ = timed(lambda: rr.plan(rr.sample_prices(), **saver), 1, False)
    yield Row("A saver's 40-year plan", seconds)
