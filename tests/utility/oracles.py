"""Answers found without the solver: an LP over whole histories, and plain recursion."""

import numpy as np
from scipy.optimize import linprog

from ratiorl.utility import UtilityMDP
from ratiorl.utility import utilities as u


class Case:
    """A random problem whose states differ in their actions, with a spread-out start."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.horizon, self.discount = 4, [1.0, 0.5, 0.9][seed % 3]
        self.start = random.dirichlet(np.ones(3)) if seed % 2 else np.eye(3)[0]
        self.outcomes = [
            [
                [(p, random.integers(3), random.integers(-2, 5)) for p in random.dirichlet([2, 2])]
                for _ in range(actions)
            ]
            for actions in random.permutation([2, 2, 1 + 2 * (seed % 2)])
        ]
        self.mdp = UtilityMDP(self.outcomes, self.start, self.discount, self.horizon)
        self.objective = [u.mean(), u.at_least(3.13), u.exponential(0.3), np.sin][seed % 4]
        menu = [u.square(), u.below(0.13), u.shortfall(2.13), u.exponential_loss(1), np.cos]
        self.limited = [menu[i] for i in random.permutation(5)[: random.integers(1, 4)]]
        self.levels = []
        for h in self.limited:  # from a little below the least possible, towards the most
            least, most = -self.optimum(lambda b, h=h: -h(b)), self.optimum(h)
            self.levels.append(least + random.uniform(-0.03, 0.4) * (most - least) + 1e-3)
        self.limits = list(zip(self.limited, self.levels, strict=True))

    def after(self, t: int, total: float, reward: float) -> float:
        return total + self.discount**t * reward

    def action_values(self, function, t: int, state: int, total: float) -> list[float]:
        """The sums in equation (3.2)."""
        return [
            sum(p * self.worth(function, t + 1, j, self.after(t, total, r)) for p, j, r in a)
            for a in self.outcomes[state]
        ]

    def worth(self, function, t: int, state: int, total: float) -> float:
        if t == self.horizon:
            return float(function(total))
        return max(self.action_values(function, t, state, total))

    def optimum(self, function) -> float:
        return sum(p * self.worth(function, 0, s, 0.0) for s, p in enumerate(self.start) if p)

    def histories(self, rule):
        """(step, state, total, probability) for every history that a rule can produce."""
        pending = [(0, s, 0.0, p) for s, p in enumerate(self.start) if p]
        while pending:
            yield (node := pending.pop())
            t, state, total, chance = node
            if t < self.horizon:
                for p, j, r in self.outcomes[state][rule.act(t, [state], [total])[0]]:
                    pending.append((t + 1, j, self.after(t, total, r), chance * p))

    def expect(self, policy, function) -> float:
        return policy.weights @ [self.mean(rule, function) for rule in policy.rules]

    def mean(self, rule, function) -> float:
        return sum(
            chance * float(function(total))
            for t, _, total, chance in self.histories(rule)
            if t == self.horizon
        )

    def history_lp(self) -> float | None:
        """One variable for each history and action. None if the limits cannot be met."""
        functions, payoffs, rows = [self.objective, *self.limited], [], []

        def expand(t, state, total, parent, chance):
            rows.append((row := {} if parent is None else {parent: -chance}, chance * (t == 0)))
            for action in self.outcomes[state]:
                row[variable := len(payoffs)] = 1.0
                payoffs.append(np.zeros(len(functions)))
                for p, j, r in action:
                    after = self.after(t, total, r)
                    if t + 1 < self.horizon:
                        expand(t + 1, j, after, variable, p)
                    else:
                        payoffs[variable] += [p * f(after) for f in functions]

        for state in np.flatnonzero(self.start):
            expand(0, state, 0.0, None, self.start[state])
        flow, table = np.zeros((len(rows), len(payoffs))), np.array(payoffs).T
        for i, (row, _) in enumerate(rows):
            flow[i, list(row)] = list(row.values())
        tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        found = linprog(
            -table[0], table[1:], self.levels, flow, [b for _, b in rows], options=tight
        )
        assert found.status in (0, 2)
        return -found.fun if found.success else None
