"""Dynamic programming on evenly spaced totals.

A total that falls between two nodes is split between them, keeping its mean. Rounding to the
nearest would let the optimiser collect rewards that do not exist.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.compiled import compiled
from ratiorl.errors import InputError

from .model import Kernel
from .policy import Rule
from .reach import Reach

MAX_NODES = 300_000_000  # over all steps and states: a byte each, as a rule
MAX_LAYER_NODES = 4_000_000
MAX_WORK = 50_000_000_000  # steps × outcomes × points, for one backward pass
TIE = 1e-13  # as in tree.py; numba's cache would not notice a change to an imported constant
NEGLIGIBLE = 1e-280  # flushed to zero, since arithmetic on subnormal numbers is very slow

Running = Callable[[int, np.ndarray], ArrayLike]


def most_points(reach: Reach) -> int:
    """The finest grid that the size limits allow."""
    return min(
        MAX_NODES // int(reach.live.sum()),
        MAX_LAYER_NODES // reach.mdp.n_states,
        MAX_WORK // (reach.steps * len(reach.mdp.kernel.reward)),
    )


class Carry(NamedTuple):
    """Where one step's totals go, from the nodes that its rewards reach to the next step's."""

    first: int  # the lowest node reached, counted from the step's anchor
    below: np.ndarray  # for each node reached, the next step's node under where it goes
    part: np.ndarray  # and the share that goes to the node above that
    ruined: int  # how many of the lowest end in ruin

    def forward(self, mass: np.ndarray, size: int) -> np.ndarray:
        later, kept = np.zeros((size + 1, len(mass))), slice(self.ruined, None)
        np.add.at(later, self.below[kept], (mass * (1 - self.part)).T[kept])
        np.add.at(later, self.below[kept] + 1, (mass * self.part).T[kept])
        return np.ascontiguousarray(later[:-1].T)


class Lattice:
    """At step t, nodes lie at `origin[t] + k × spacing`, for `count[t]` values from `first[t]`.

    By default the origin moves by `drift` a step, so an action with that sure reward stays on the
    nodes. Where ruin is possible, it is one more final node, after the others.
    """

    def __init__(
        self,
        reach: Reach,
        window: np.ndarray,
        spacing: float,
        drift: float,
        exact: bool = False,
        origin: np.ndarray | None = None,
    ) -> None:
        self.reach, self.mdp, self.spacing, self.exact = reach, reach.mdp, spacing, exact
        drifted = drift * np.concatenate(([0], reach.discounts.cumsum()))
        self.window, self.origin = window, drifted if origin is None else origin
        low, high = ((window - self.origin[:, None]) / spacing).T
        self.first = np.floor(low + 1e-6).astype(np.int64)
        self.count = np.ceil(high - 1e-6).astype(np.int64) - self.first + 1
        self.moves = (self.mdp.kernel.reward - drift) / spacing
        if exact:
            self.moves = self.moves.round()
        self.live = [np.flatnonzero(row) for row in reach.live]
        self.rows = reach.live.cumsum(axis=1) - 1  # arrays hold a row for each live state only
        self.action_type = np.int8 if np.diff(self.mdp.kernel.first_pair).max() < 128 else np.int32

        # Each step's rewards land among nodes that have one at its anchor.
        self.anchors = self.origin[:-1] + drift * reach.discounts
        self.carries = [self._carry(t) for t in range(reach.steps)]
        self.offsets = _whole_if_near((self.anchors - self.origin[1:]) / spacing)
        self.ruins = any(carry and carry.ruined for carry in self.carries)
        states = self.live[-1].repeat(self.count[-1])
        totals = self._totals(-1, np.arange(len(states)) % self.count[-1])
        self.states = np.append(states, np.full(int(self.ruins), -1))
        self.totals = np.append(reach.final_totals(states, totals), [-np.inf] * self.ruins)

    @classmethod
    def spanning(cls, reach: Reach, points: int, bounds: ArrayLike | None) -> "Lattice":
        """About `points` nodes across `bounds`, or across the likely totals of each step.

        Bounds given for each step have a node at each step's highest total.
        """
        window = reach.likely if bounds is None else np.broadcast_to(bounds, (reach.steps + 1, 2))
        if not np.isfinite(window).all():
            raise InputError("Ruin is possible, so the totals have no lowest. Give `bounds`.")
        width = max(np.ptp(window, axis=1).max(), 1e-6 * reach.size)
        kernel = reach.mdp.kernel
        least = np.minimum.reduceat(kernel.reward, kernel.first_outcome[:-1])
        sure = least[least == np.maximum.reduceat(kernel.reward, kernel.first_outcome[:-1])]
        drift = sure.max() if len(sure) else 0.0
        origin = window[:, 1] if np.ndim(bounds) == 2 else None  # type: ignore[arg-type]
        return cls(reach, window, width / (points - 1), drift, origin=origin)

    @classmethod
    def of_multiples(cls, reach: Reach) -> "Lattice | None":
        """An exact grid, if undiscounted rewards all differ by multiples of one unit."""
        rewards = np.unique(reach.mdp.kernel.reward)
        if reach.mdp.discount < 1 or len(rewards) < 2 or reach.mdp.carry is not None:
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
        start = _whole_if_near(-self.origin[0] / self.spacing - self.first[0])
        nearness = np.maximum(1 - np.abs(np.arange(self.count[0]) - start), 0)
        mass, ruin = np.outer(self.mdp.start[self.live[0]], nearness), 0.0
        for t, (actions, carry) in enumerate(zip(choices, self.carries, strict=True)):
            later = np.zeros(
                (len(self.live[t + 1]), len(carry.below) if carry else self.count[t + 1])
            )
            _push(*self._step(t), mass, actions, later)
            ruin += later[:, : carry.ruined].sum() if carry else 0
            mass = carry.forward(later, self.count[t + 1]) if carry else later
        return np.append(mass, [ruin] * self.ruins)

    def rule(
        self, values: np.ndarray, running: Running | None = None, gradual: bool = False
    ) -> Rule:
        """`best` as a rule for any total. Between two nodes, it acts as at the worse one.

        Acting as at the nearest would stop taking risks half a node short of a goal.
        """
        bands = []
        for t, worth, actions in self._backwards(values, running, gradual):
            rows, edges, chosen = _bands(worth, actions)
            bands.append((self.live[t][rows], self._totals(t, edges), chosen))
        return Rule.from_bands(self.mdp, bands[::-1])

    def _backwards(
        self, values: np.ndarray, running: Running | None = None, gradual: bool = False
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        counts = np.diff(self.mdp.kernel.first_pair)
        ruin, values = values[-1], values[: len(values) - self.ruins].reshape(-1, self.count[-1])
        for t in reversed(range(self.reach.steps)):
            if carry := self.carries[t]:
                values = _carry_back(values, carry.below, carry.part, carry.ruined, ruin)
            actions = np.zeros((len(self.live[t]), self.count[t]), self.action_type)
            earned = np.zeros((counts[self.live[t]].max(), self.count[t] if running else 0))
            if running:
                earned += running(t, self._totals(t, np.arange(self.count[t])))
            values = _back_up(*self._step(t), values, earned, gradual, actions)
            yield t, values, actions

    def _totals(self, t: int, nodes: np.ndarray) -> np.ndarray:
        return self.origin[t] + (self.first[t] + nodes) * self.spacing

    def _carry(self, t: int) -> Carry | None:
        """None where the step's totals go on as they are."""
        if self.mdp.carry is None:
            return None
        moves = self.reach.discounts[t] * self.moves
        first = self.first[t] + math.floor(moves.min())
        nodes = np.arange(first, self.first[t] + self.count[t] + math.ceil(moves.max()))
        reached = self.anchors[t] + nodes * self.spacing
        after = self.mdp.carried(t, reached)
        if np.array_equal(after, reached):
            return None
        if (after[1:] < after[:-1]).any():
            raise InputError(f"carry must not fall as the total rises, and does at step {t}.")
        places = (after - self.origin[t + 1]) / self.spacing - self.first[t + 1]
        below, part = np.divmod(_whole_if_near(places.clip(0, self.count[t + 1] - 1)), 1)
        return Carry(first, below.astype(np.intp), part, int(np.isinf(after).sum()))

    def _step(self, t: int) -> tuple[Kernel, np.ndarray, np.ndarray, np.ndarray]:
        """The kernel, this step's states, the next step's rows, and each outcome's shift."""
        carry = self.carries[t]
        landing = carry.first if carry else self.first[t + 1] - self.offsets[t]
        shifts = self.reach.discounts[t] * self.moves + (self.first[t] - landing)
        return self.mdp.kernel, self.live[t], self.rows[t + 1], shifts


def _whole_if_near(places: np.ndarray) -> np.ndarray:
    """Without this, rounding would leak a little probability off a path that keeps to the nodes."""
    return np.where(np.abs(places - places.round()) < 1e-6, places.round(), places)


@compiled()
def _carry_back(
    later: np.ndarray, below: np.ndarray, part: np.ndarray, ruined: int, ruin: float
) -> np.ndarray:
    values, above = np.empty((len(later), len(below))), np.minimum(below + 1, later.shape[1] - 1)
    for row in range(len(later)):
        source, target = later[row], values[row]
        for i in range(len(below)):
            under = source[np.uint64(below[i])]
            target[i] = under + part[i] * (source[np.uint64(above[i])] - under)
        target[:ruined] = ruin
    return values


@compiled()
def _bands(worth: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run of one action: its row, where it begins (in nodes), and the action."""
    rows, edges = np.empty(actions.size, np.int64), np.empty(actions.size)
    chosen, count = np.empty(actions.size, np.int64), 0
    for row in range(len(actions)):
        for i in range(actions.shape[1]):
            if i == 0 or actions[row, i] != actions[row, i - 1]:
                rising = worth[row, i] >= worth[row, i - 1]
                edges[count] = -np.inf if i == 0 else i - (1e-7 if rising else 1 - 1e-7)
                rows[count], chosen[count] = row, actions[row, i]
                count += 1
    return rows[:count].copy(), edges[:count].copy(), chosen[:count].copy()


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
    earned: np.ndarray,
    gradual: bool,
    actions: np.ndarray,
) -> np.ndarray:
    """One step of equation (3.2), a row of totals at a time. Fills in `actions`.

    `earned` [action, node] is this step's own payoff, and has no columns if there is none.
    """
    count, size = actions.shape[1], later.shape[1]
    values = np.full(actions.shape, -np.inf)
    worth = np.empty((len(earned) if gradual else 1, count))
    for row, state in enumerate(states):
        best, chosen, first = values[row], actions[row], kernel.first_pair[state]
        for pair in range(first, kernel.first_pair[state + 1]):
            value = worth[pair - first if gradual else 0]
            value[:] = 0.0
            value[: earned.shape[1]] = earned[pair - first]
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
        if gradual:
            _choose_gradually(worth[: kernel.first_pair[state + 1] - first], best, chosen)
    return values


@compiled()
def _choose_gradually(worth: np.ndarray, best: np.ndarray, chosen: np.ndarray) -> None:
    """The actions with the least regret over all nodes, among those that move by at most one from
    a node to the next (Viterbi's algorithm). Replaces the free choices and their values."""
    n_actions, count = worth.shape
    came_from = np.empty((count, n_actions), np.int64)
    regret, before = np.zeros(n_actions), np.empty(n_actions)
    for i in range(count):
        least = regret.min()
        for action in range(n_actions):
            before[action] = regret[action] - least
        for action in range(n_actions):
            source = action
            for other in (max(action - 1, 0), min(action + 1, n_actions - 1)):
                source = other if before[other] < before[source] else source
            came_from[i, action] = source
            regret[action] = before[source] + (best[i] - worth[action, i])
    taken = regret.argmin()
    for i in range(count - 1, -1, -1):
        chosen[i], best[i] = taken, worth[taken, i]
        taken = came_from[i, taken]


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
