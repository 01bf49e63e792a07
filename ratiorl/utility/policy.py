"""Policies: rules over (step, state, accumulated reward), and a lottery among a few of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.checks import check_count
from ratiorl.compiled import compiled
from ratiorl.errors import InputError, quoted

from .model import Kernel, UtilityMDP
from .reach import Reach, safest_actions

Seed = int | np.random.Generator | None
MAX_PATHS = 20_000_000
BATCH = 1_000_000  # paths per compiled call, so that Ctrl-C is heard
Bands = tuple[np.ndarray, np.ndarray, np.ndarray]  # of one step: states, lower edges, actions


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A deterministic policy. For each step and state, it cuts the totals into bands."""

    n_states: int
    first_band: np.ndarray  # indexed by step × n_states + state
    lower: np.ndarray  # where each band begins; -inf for the first of a step and state
    actions: np.ndarray
    ever_after: np.ndarray | None = None  # each state's action past the cut of an infinite horizon

    @classmethod
    def from_bands(cls, mdp: UtilityMDP, layers: Sequence[Bands]) -> "Rule":
        states, lower, actions = zip(*layers, strict=True)
        counts = [np.bincount(layer, minlength=mdp.n_states) for layer in states]
        return cls(
            mdp.n_states,
            np.concatenate([[0], *counts]).cumsum(),
            np.concatenate(lower),
            np.concatenate(actions).astype(np.int64),
            safest_actions(mdp) if mdp.horizon is None else None,
        )

    @property
    def steps(self) -> int:
        return (len(self.first_band) - 1) // self.n_states

    def action(self, step: int, state: int, total: float) -> int:
        """The action at `step` (from 0), where `total` is the discounted reward before it."""
        check_count("step", step, 0)
        check_count("state", state, 0)
        if not np.isfinite(total):
            raise InputError(f"total must be a finite number, not {quoted(total)}.")
        if self.ever_after is not None and step >= self.steps and state < self.n_states:
            return int(self.ever_after[state])
        return int(self.act(step, np.array([state]), np.array([total], dtype=float))[0])

    def act(self, step: int, states: ArrayLike, totals: ArrayLike) -> np.ndarray:
        """`action` for many paths at once, at a step before `steps`."""
        states, totals = np.broadcast_arrays(np.asarray(states), np.asarray(totals, dtype=float))
        if not 0 <= step < self.steps:
            raise InputError(f"step must be from 0 to {self.steps - 1}, not {step}.")
        if states.min() < 0 or states.max() >= self.n_states:
            raise InputError(f"A state must be from 0 to {self.n_states - 1}.")
        first = self.first_band[step * self.n_states : (step + 1) * self.n_states + 1]
        bands = _find_bands(first, self.lower, states.flatten(), totals.flatten())
        if bands.min() < 0:
            state = states.flat[bands.argmin()]
            raise InputError(f"State {state} cannot be reached at step {step} from the start.")
        return self.actions[bands].reshape(states.shape)

    def bands(self, step: int, state: int) -> tuple[np.ndarray, np.ndarray]:
        """The total at which each band begins, and its action."""
        row = step * self.n_states + state
        within = slice(self.first_band[row], self.first_band[row + 1])
        return self.lower[within], self.actions[within]

    def then(self, other: "Rule", step: int) -> "Rule":
        """This rule before `step`, and `other` from there on."""
        row = step * self.n_states
        kept, skipped = self.first_band[row], other.first_band[row]
        return replace(
            other,
            first_band=np.r_[self.first_band[:row], other.first_band[row:] + kept - skipped],
            lower=np.r_[self.lower[:kept], other.lower[skipped:]],
            actions=np.r_[self.actions[:kept], other.actions[skipped:]],
        )

    def __repr__(self) -> str:
        return f"Rule({self.steps} steps, {self.n_states} states, {len(self.actions)} bands)"


@dataclass(frozen=True, eq=False)
class Policy:
    """Draw one of `rules` with the chances `weights`, once, and follow it to the end."""

    rules: tuple[Rule, ...]
    weights: np.ndarray
    reach: Reach = field(repr=False)

    def draw(self, seed: Seed = None) -> Rule:
        """The rule for one run. Drawing again part-way through would void the limits."""
        return self.rules[np.random.default_rng(seed).choice(len(self.rules), p=self.weights)]

    def simulate(self, paths: int = 10_000, seed: Seed = 0) -> np.ndarray:
        """B on independent runs of the true process, each with its own draw of a rule."""
        for states, totals in self.walk(paths, seed):  # noqa: B007 (only the last step counts)
            pass
        return self.reach.final_totals(states, totals)

    def walk(self, paths: int, seed: Seed = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every run's state and accumulated reward: at the start, then after each step."""
        check_count("paths", paths)
        if paths > MAX_PATHS:
            raise InputError(f"paths must be at most {MAX_PATHS:,}. Simulate in batches.")
        random, mdp = np.random.default_rng(seed), self.reach.mdp
        kernel = mdp.kernel
        drawn = random.choice(len(self.rules), paths, p=self.weights)
        batches = [
            (rule, batch)
            for i, rule in enumerate(self.rules)
            for batch in np.array_split(np.flatnonzero(drawn == i), paths // BATCH + 1)
            if len(batch)
        ]
        states, totals = random.choice(mdp.n_states, paths, p=mdp.start), np.zeros(paths)
        yield states, totals
        for step, discount in enumerate(self.reach.discounts):
            outcomes = np.empty(paths, np.int64)
            for rule, batch in batches:
                pairs = kernel.first_pair[states[batch]]
                pairs += rule.act(step, states[batch], totals[batch])
                outcomes[batch] = _pick_outcomes(kernel, pairs, random.random(len(batch)))
            states = kernel.next_state[outcomes]
            totals = mdp.carried(step, totals + discount * kernel.reward[outcomes])
            yield states, totals


@compiled()
def _find_bands(
    first: np.ndarray, lower: np.ndarray, states: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Each path's band by bisection, or -1 where its state has none."""
    bands = np.empty(len(states), np.int64)
    for i, state in enumerate(states):
        low, high = first[state], first[state + 1]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if lower[middle] <= totals[i] else (low, middle)
        bands[i] = low if high > low else -1
    return bands


@compiled()
def _pick_outcomes(kernel: Kernel, pairs: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    outcomes = np.empty(len(pairs), np.int64)
    for i, pair in enumerate(pairs):
        o, left = kernel.first_outcome[pair], uniforms[i]
        while o + 1 < kernel.first_outcome[pair + 1] and left >= kernel.probability[o]:
            left -= kernel.probability[o]
            o += 1
        outcomes[i] = o
    return outcomes
