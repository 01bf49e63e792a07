"""Dynamic programming on evenly spaced totals.

A total that falls between two nodes is split between them, keeping its mean. Rounding to the
nearest would let the optimiser collect rewards that do not exist.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from ratiorl.core.compiled import compiled

from .model import Kernel
from .policy import Rule, band_starts
from .reach import Reach

MAX_NODES = 300_000_000  # over all steps and states: a byte each, as a rule
MAX_LAYER_NODES = 4_000_000
MAX_WORK = 50_000_000_000  # steps × outcomes × points, for one backward pass
TIE = 1e-13  # as in tree.py; numba's cache would not notice a change to an imported constant
NEGLIGIBLE = 1e-280  # flushed to zero, since arithmetic on subnormal numbers is very slow


def most_points(reach: Reach) -> int:
    """The finest grid that the size limits allow."""
    return min(
        MAX_NODES // int(reach.live.sum()),
        MAX_LAYER_NODES // reach.mdp.n_states,
        MAX_WORK // (reach.steps * len(reach.mdp.kernel.reward)),
    )


class Lattice:
    """At step t, nodes lie at `origin[t] + k × spacing`, for `count[t]` values from `first[t]`.

    The origin moves by `drift` a step, so an action with that sure reward stays on the nodes.
    """

    def __init__(
        self, reach: Reach, window: np.ndarray, spacing: float, drift: float, exact: bool = False
    ) -> None:
        self.reach, self.mdp, self.spacing, self.exact = reach, reach.mdp, spacing, exact
        self.origin = drift * np.concatenate(([0], reach.discounts.cumsum()))
        low, high = ((window - self.origin[:, None]) / spacing).T
        self.first = np.floor(low + 1e-6).astype(np.int64)
        self.count = np.ceil(high - 1e-6).astype(np.int64) - self.first + 1
        self.moves = (self.mdp.kernel.reward - drift) / spacing
        if exact:
            self.moves = self.moves.round()
        self.live = [np.flatnonzero(row) for row in reach.live]
        self.rows = reach.live.cumsum(axis=1) - 1  # arrays hold a row for each live state only
        self.action_type = np.int8 if np.diff(self.mdp.kernel.first_pair).max() < 128 else np.int32
        self.states = self.live[-1].repeat(self.count[-1])
        totals = self._totals(-1, np.arange(len(self.states)) % self.count[-1])
        self.totals = reach.final_totals(self.states, totals)

    @classmethod
    def spanning(cls, reach: Reach, points: int, bounds: tuple[float, float] | None) -> "Lattice":
        """About `points` nodes across `bounds`, or across the likely totals of each step."""
        window = reach.likely if bounds is None else np.tile(bounds, (reach.steps + 1, 1))
        width = max(np.ptp(window, axis=1).max(), 1e-6 * reach.size)
        kernel = reach.mdp.kernel
        least = np.minimum.reduceat(kernel.reward, kernel.first_outcome[:-1])
        sure = least[least == np.maximum.reduceat(kernel.reward, kernel.first_outcome[:-1])]
        return cls(reach, window, width / (points - 1), sure.max() if len(sure) else 0.0)

    @classmethod
    def of_multiples(cls, reach: Reach) -> "Lattice | None":
        """An exact grid, if undiscounted rewards all differ by multiples of one unit."""
        rewards = np.unique(reach.mdp.kernel.reward)
        if reach.mdp.discount < 1 or len(rewards) < 2:
            return None
        span, parts = np.ptp(rewards), 1
        most = (most_points(reach) // 10) * span / max(np.ptp(reach.possible, axis=1).max(), span)
        for share in (rewards - rewards[0]) / span:
            fraction = Fraction(share).limit_denominator(100_000)
            parts = math.lcm(parts, fraction.denominator)
            if parts > most or abs(fraction - share) > 1e-14:
                return None
        return cls(reach, reach.possible, span / parts, rewards[0], exact=True)

    def best(self, values: np.ndarray) -> list[np.ndarray]:
        """Each node's best action, given a value for each final node."""
        return [actions for _, _, actions in self._backwards(values)][::-1]

    def mass(self, choices: list[np.ndarray]) -> np.ndarray:
        """The chance of ending at each final node."""
        mass = np.zeros(choices[0].shape)
        mass[:, -self.first[0]] = self.mdp.start[self.live[0]]
        for t, actions in enumerate(choices):
            later = np.zeros((len(self.live[t + 1]), self.count[t + 1]))
            _push(*self._step(t), mass, actions, later)
            mass = later
        return mass.ravel()

    def rule(self, values: np.ndarray) -> Rule:
        """`best` as a rule for any total. Between two nodes, it acts as at the worse one.

        Acting as at the nearest would stop taking risks half a node short of a goal.
        """
        bands = []
        for t, worth, actions in self._backwards(values):
            states = self.live[t].repeat(self.count[t])
            begins, opens = band_starts(states, actions.ravel())
            rising = worth.take(begins) >= worth.take(begins - 1)
            edges = self._totals(t, begins % self.count[t] - np.where(rising, 1e-7, 1 - 1e-7))
            bands.append((states[begins], np.where(opens, -np.inf, edges), actions.take(begins)))
        return Rule.from_bands(self.mdp, bands[::-1])

    def _backwards(self, values: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        values = values.reshape(-1, self.count[-1])
        for t in reversed(range(self.reach.steps)):
            actions = np.zeros((len(self.live[t]), self.count[t]), self.action_type)
            values = _back_up(*self._step(t), values, actions)
            yield t, values, actions

    def _totals(self, t: int, nodes: np.ndarray) -> np.ndarray:
        return self.origin[t] + (self.first[t] + nodes) * self.spacing

    def _step(self, t: int) -> tuple[Kernel, np.ndarray, np.ndarray, np.ndarray]:
        """The kernel, this step's states, the next step's rows, and each outcome's shift."""
        shifts = self.reach.discounts[t] * self.moves + (self.first[t] - self.first[t + 1])
        return self.mdp.kernel, self.live[t], self.rows[t + 1], shifts


@compiled(inline="always")
def _overlap(shift: float, start: int, stop: int, size: int) -> tuple[int, float, int, int]:
    """A shift's whole and fractional parts, and the nodes that it keeps inside the next grid."""
    whole = math.floor(shift)
    low = min(max(-whole, start), stop)
    return whole, shift - whole, low, min(max(size - 1 - whole, low), stop)


@compiled(fastmath={"contract"})
def _back_up(
    kernel: Kernel,
    states: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
    later: np.ndarray,
    actions: np.ndarray,
) -> np.ndarray:
    """One step of equation (3.2), a row of totals at a time. Fills in `actions`."""
    count, size = actions.shape[1], later.shape[1]
    values, value = np.full(actions.shape, -np.inf), np.empty(count)
    for row, state in enumerate(states):
        best, chosen, first = values[row], actions[row], kernel.first_pair[state]
        for pair in range(first, kernel.first_pair[state + 1]):
            value[:] = 0.0
            for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
                chance, target = kernel.probability[o], later[rows[kernel.next_state[o]]]
                whole, part, low, high = _overlap(shifts[o], 0, count, size)
                # Loops over slices from 0 are what the compiler can vectorise.
                under, inside, over = value[:low], value[low:high], value[high:]
                source, bottom, top = target[low + whole :], target[0], target[-1]
                down, up = chance * (1 - part), chance * part
                for i in range(len(under)):
                    under[i] += chance * bottom
                for i in range(len(inside)):
                    inside[i] += down * source[i] + up * source[i + 1]
                for i in range(len(over)):
                    over[i] += chance * top
            for i in range(count):
                found = value[i] if abs(value[i]) > NEGLIGIBLE else 0.0
                wins = found - TIE * abs(found) > best[i]
                best[i] = found if wins else best[i]
                chosen[i] = pair - first if wins else chosen[i]
    return values


@compiled(fastmath={"contract"})
def _push(
    kernel: Kernel,
    states: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
    mass: np.ndarray,
    actions: np.ndarray,
    later: np.ndarray,
) -> None:
    """Move `mass` one step on, into `later`: the transpose of `_back_up`."""
    count, size = mass.shape[1], later.shape[1]
    masked = np.empty(count)
    for row, state in enumerate(states):
        here, chosen, first = mass[row], actions[row], kernel.first_pair[state]
        n_actions = kernel.first_pair[state + 1] - first
        starts, stops = np.full(n_actions, count), np.zeros(n_actions, np.int64)
        for i in range(count):
            if here[i] > NEGLIGIBLE:
                if stops[chosen[i]] == 0:
                    starts[chosen[i]] = i
                stops[chosen[i]] = i + 1
        for action in np.flatnonzero(stops):
            start, stop, pair = starts[action], stops[action], first + action
            moving, held, taken = masked[start:stop], here[start:stop], chosen[start:stop]
            for i in range(len(moving)):
                moving[i] = held[i] if taken[i] == action else 0.0
            for o in range(kernel.first_outcome[pair], kernel.first_outcome[pair + 1]):
                chance, target = kernel.probability[o], later[rows[kernel.next_state[o]]]
                whole, part, low, high = _overlap(shifts[o], start, stop, size)
                target[0] += chance * masked[start:low].sum()
                target[-1] += chance * masked[high:stop].sum()
                if high > low:
                    source, sink = masked[low:high], target[low + whole + 1 :]
                    down, up = chance * (1 - part), chance * part
                    target[low + whole] += down * source[0]
                    for i in range(len(source) - 1):
                        sink[i] += up * source[i] + down * source[i + 1]
                    target[high + whole] += up * source[-1]
