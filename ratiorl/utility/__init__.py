"""Utility-constrained MDPs (Kadota, Kurano and Yasuda, 2006).

Maximise E g(B) subject to E hᵢ(B) ≤ αᵢ, where B is the total discounted reward.
"""

from . import utilities
from .model import UtilityMDP
from .policy import Policy, Rule
from .result import Distribution, Infeasible, Limit, RuleSolution, SlaterWarning, UtilitySolution
from .solver import UtilitySolver, solve_utility

__all__ = [
    "Distribution",
    "Infeasible",
    "Limit",
    "Policy",
    "Rule",
    "RuleSolution",
    "SlaterWarning",
    "UtilityMDP",
    "UtilitySolution",
    "UtilitySolver",
    "solve_utility",
    "utilities",
]
