"""Menus: the allocations among which a policy chooses."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights, check_choice, check_count, check_share, is_list
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.market.user_code import call_on_past
from ratiorl.optimise.problem import nearest
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.strategies.sleeves import SLEEVES, Window
from ratiorl.terms.context import Context

MAX_ACTIONS = 64

# A built-in sleeve's name, fixed weights by asset, or a function from past prices to weights.
Rule = str | Mapping[str, float] | Callable[..., Any]
Gearing = tuple[bool, float]  # whether the run allows shorts, and its cap on gross exposure


class Menu(ABC):
    """Named allocations. Their mean is the blend; the first is assumed held when nothing is."""

    @abstractmethod
    def names(self, assets: tuple[str, ...]) -> list[str]: ...

    @abstractmethod
    def allocations(self, history: History, gearing: Gearing) -> np.ndarray:
        """Weights [action, asset] as of the last row, before the run's limits."""

    def own_rules(self) -> Mapping[str, Any]:
        """The rules by name, where the menu is made of rules."""
        return {}


def check_menu(menu: object) -> None:
    if not isinstance(menu, Menu):
        raise InputError("menu must be a menu, such as rr.Sleeves() or rr.Allocations({...}).")


def _check_rules(rules: Sequence[Rule] | Mapping[str, Rule]) -> dict[str, Any]:
    if not isinstance(rules, Mapping):
        if not is_list(rules) or not all(isinstance(rule, str) for rule in rules):
            raise InputError("Give a list of sleeve names, or a dict of name: rule.")
        rules = {str(rule): rule for rule in rules}
    if not rules:
        raise InputError("A menu needs at least one allocation.")
    for rule in rules.values():
        if not callable(rule) and not hasattr(rule, "items"):
            check_choice("A sleeve", rule, SLEEVES)
    return {name: dict(r) if isinstance(r, pd.Series) else r for name, r in rules.items()}


def _apply_rules(rules: Any, history: History, gearing: Gearing) -> np.ndarray:
    window = Window(history)
    rows = []
    for name, rule in rules.items():
        if isinstance(rule, str):
            rows.append(window.weights(rule))
        else:
            weights = call_on_past(rule, history) if callable(rule) else rule
            rows.append(as_weights(f"The menu's {name}", weights, history.assets, *gearing))
    return np.array(rows)


@storable
@dataclass(frozen=True)
class Sleeves(Menu):
    """A menu of the sleeves' even blend, and a tilt from it toward each one.

    sleeves: A list of built-in sleeves ("equal-weight", "min-variance", "momentum", "diversified",
        "risk-parity", "trend"), or a dict of rules as for `rr.Allocations`.
    tilt: The share of the way from the blend to a sleeve.

    Example:
    >>> menu = rr.Sleeves({"calm": "min-variance", "staples": {"KO": 0.5, "PG": 0.5}})
    """

    sleeves: Sequence[Rule] | Mapping[str, Rule] = (
        "equal-weight",
        "min-variance",
        "momentum",
        "diversified",
    )
    tilt: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "sleeves", _check_rules(self.sleeves))
        check_share("tilt", self.tilt)

    def own_rules(self) -> Mapping[str, Any]:
        return _check_rules(self.sleeves)

    def names(self, assets: tuple[str, ...]) -> list[str]:
        return ["blend", *(f"{name} tilt" for name in self.sleeves)]

    def allocations(self, history: History, gearing: Gearing) -> np.ndarray:
        sleeves = _apply_rules(self.sleeves, history, gearing)
        blend = sleeves.mean(axis=0)
        return np.vstack([blend, blend + self.tilt * (sleeves - blend)])


@storable
@dataclass(frozen=True)
class Allocations(Menu):
    """A menu of your own allocations, as they are.

    rules: A dict by name. A rule is a built-in sleeve's name, fixed weights by asset, or a function
        from past prices (and `signals`, if it declares that) to weights.

    Example:
    >>> menu = rr.Allocations({"growth": {"AAPL": 0.5, "MSFT": 0.5}, "calm": "min-variance"})
    """

    rules: Sequence[Rule] | Mapping[str, Rule]

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", _check_rules(self.rules))

    def own_rules(self) -> Mapping[str, Any]:
        return _check_rules(self.rules)

    def names(self, assets: tuple[str, ...]) -> list[str]:
        return [str(name) for name in self.rules]

    def allocations(self, history: History, gearing: Gearing) -> np.ndarray:
        return _apply_rules(self.rules, history, gearing)


@storable
@dataclass(frozen=True)
class Grid(Menu):
    """A menu of every mix of the assets in equal steps, 64 at most.

    parts: The steps are 1 / `parts` of the portfolio.

    Example:
    >>> rr.Grid(2).names(("KO", "PG"))
    ['100% KO', '50% KO + 50% PG', '100% PG']
    """

    parts: int = 2

    def __post_init__(self) -> None:
        check_count("parts", self.parts, 1)

    def _mixes(self, assets: int) -> list[Counter[int]]:
        _check_size(comb(assets + self.parts - 1, self.parts))
        return [Counter(mix) for mix in combinations_with_replacement(range(assets), self.parts)]

    def names(self, assets: tuple[str, ...]) -> list[str]:
        return [
            " + ".join(f"{n / self.parts:.0%} {assets[i]}" for i, n in mix.items())
            for mix in self._mixes(len(assets))
        ]

    def allocations(self, history: History, gearing: Gearing) -> np.ndarray:
        return history.cached(_grid_weights, self)


@storable
@dataclass(frozen=True)
class SingleAssets(Grid):
    """A menu in which each action holds everything in one asset.

    parts: As for `rr.Grid`, of which this is the coarsest.

    Example:
    >>> rr.SingleAssets().names(("KO", "PG"))
    ['100% KO', '100% PG']
    """

    parts: int = 1


def _grid_weights(history: History, grid: Grid) -> np.ndarray:
    count = len(history.assets)
    return np.array([[mix[i] for i in range(count)] for mix in grid._mixes(count)]) / grid.parts


def _check_size(actions: int) -> None:
    if actions > MAX_ACTIONS:
        raise InputError(
            f"The menu has {actions} allocations, and the most is {MAX_ACTIONS}. "
            "Use fewer assets, fewer parts, or sleeves."
        )


class Actions:
    """A menu under a run's limits. Where cash is allowed, each allocation is also offered at the
    least exposure. Each row is worked out once, for all strategies that use the menu."""

    def __init__(self, menu: Menu, context: Context, assets: tuple[str, ...]) -> None:
        self.menu = menu
        self.limits = Rulebook.of(context, assets).limits
        self.exposure = context.min_exposure
        self.names = menu.names(assets)
        self.invested = len(self.names)
        if self.exposure < 1:
            self.names += [f"{name}, {self.exposure:.0%} invested" for name in self.names]
        _check_size(len(self.names))
        for name, rule in menu.own_rules().items():
            if isinstance(rule, Mapping):
                as_weights(f"The menu's {name}", rule, assets, *self.limits.gearing)
        self._rows: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, menu: Menu, context: Context, history: History) -> "Actions":
        return history.cached(_actions, menu, repr(menu), context)  # The order of rules counts.

    def at(self, history: History, row: int) -> np.ndarray:
        """Weights [action, asset] as they stood at the close of `row`."""
        if row not in self._rows:
            past = history.until(row)
            weights = self.menu.allocations(past, self.limits.gearing)
            if self.exposure < 1:
                weights = np.vstack([weights, weights * self.exposure])
            allowed = past.investable[-1]
            self._rows[row] = np.array([nearest(w, self.limits, allowed) for w in weights])
        return self._rows[row]


def _actions(history: History, menu: Menu, order: str, context: Context) -> Actions:
    return Actions(menu, context, history.assets)
