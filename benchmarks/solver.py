"""The exact ratio solver against the Charnes-Cooper linear program in HiGHS."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import ratiorl as rr
from benchmarks.harness import Row, peak_megabytes, timed

N_ACTIONS, SUCCESSORS = 10, 10


def sparse_problem(n_states: int) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    n_pairs = n_states * N_ACTIONS
    places = (
        np.arange(n_pairs).repeat(SUCCESSORS),
        rng.integers(n_states, size=n_pairs * SUCCESSORS),
    )
    chances = rng.dirichlet(np.ones(SUCCESSORS), n_pairs).ravel()
    transition = sparse.csr_array((chances, places), shape=(n_pairs, n_states))
    return transition, *rng.uniform(0.1, 1, (2, n_states, N_ACTIONS))


def linear_program(
    transition: sparse.csr_array, reward: np.ndarray, cost: np.ndarray, method: str = "highs"
) -> float:
    """The most reward over stationary state-action flows that cost 1."""
    n_states, n_actions = reward.shape
    leaving = sparse.kron(sparse.eye_array(n_states), np.ones((1, n_actions)))
    rows = sparse.vstack([leaving - transition.T, cost.reshape(1, -1)])
    return -linprog(
        -reward.ravel(), A_eq=rows, b_eq=np.r_[np.zeros(n_states), 1], method=method
    ).fun


def largest_problem() -> str:
    """Time and peak memory at 10,000 states, in a process of its own."""
    command = [sys.executable, "-m", "benchmarks.solver"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def run() -> Iterator[Row]:
    problem = sparse_problem(1_000)
    ours, solution = timed(lambda: rr.solve(rr.CAMDP(*problem)))
    peer, ratio = min(
        timed(lambda method=method: linear_program(*problem, method), repeats=1, warm_up=False)
        for method in ("highs-ds", "highs-ipm")
    )
    np.testing.assert_allclose(solution.ratio, ratio, rtol=1e-6)
    job = "Best ratio, 1,000 states × 10 actions"
    yield Row(job, ours, "HiGHS, the faster of simplex and IPM", peer, note=largest_problem())


if __name__ == "__main__":
    largest = sparse_problem(10_000)
    seconds, _ = timed(lambda: rr.solve(rr.CAMDP(*largest)), repeats=1)
    megabytes = peak_megabytes()
    assert megabytes < 1024
    print(f"10,000 states: {seconds:.2f} s, {megabytes:.0f} MB at peak")
