"""A menu with no learning: the mean of its allocations, or always one of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ratiorl.learners.menu.menus import Actions, Allocations, Menu, Sleeves, check_menu
from ratiorl.learners.settings import regime_functions
from ratiorl.market.history import History
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.strategies.protocol import BuiltIn, Fitted, UserCode
from ratiorl.terms.context import Context


class OnMenu(BuiltIn):
    """A strategy that holds a `menu`'s allocations."""

    menu: Any

    def parts(self) -> tuple[Any, ...]:
        return (self.menu,)

    def user_code(self) -> Iterator[UserCode]:
        for name, rule in self.menu.own_rules().items():
            if callable(rule):
                yield UserCode(f"its menu's rule {name}", "weights", rule, _rule_weights)


def _rule_weights(rule: Any, history: History, context: Context) -> np.ndarray:
    gearing = history.cached(_rulebook, context).limits.gearing
    return Allocations({"rule": rule}).allocations(history, gearing)[0]


def _rulebook(history: History, context: Context) -> Rulebook:
    return Rulebook.of(context, history.assets)


class ChoosesOnMenu(OnMenu):
    """One that chooses among them by the `regimes`' signals."""

    regimes: Any

    def controls(self) -> dict[str, BuiltIn]:
        return {"blend": Blend(self.menu)}

    def fixed_actions(self, assets: tuple[str, ...]) -> dict[str, BuiltIn]:
        names = self.menu.names(assets)
        return {f"always {name}": FixedAction(self.menu, k) for k, name in enumerate(names)}

    def parts(self) -> tuple[Any, ...]:
        return self.menu, self.regimes

    def user_code(self) -> Iterator[UserCode]:
        yield from regime_functions(self.regimes)
        yield from super().user_code()


@storable
@dataclass(frozen=True)
class Blend(OnMenu):
    """The learners' menu with no learning: the mean of its allocations.

    menu: The allocations. The default is `rr.Sleeves()`.

    Example:
    >>> result = rr.compare(rr.sample_prices(), {"blend": rr.Blend()}, start="2020-01-01")
    """

    menu: Menu = field(default_factory=Sleeves)

    as_control: ClassVar[str] = "holds the same allocations in equal parts, and learns nothing"

    def __post_init__(self) -> None:
        check_menu(self.menu)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        actions = Actions.of(self.menu, fitted.context, history)
        weights = actions.at(history, history.length - 1)[: actions.invested].mean(axis=0)
        return Decision(weights, "The mean of the menu's allocations.")


@dataclass(frozen=True)
class FixedAction(BuiltIn):
    """Always the same one of a menu's allocations."""

    menu: Menu
    action: int

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        actions = Actions.of(self.menu, fitted.context, history)
        weights = actions.at(history, history.length - 1)[self.action]
        return Decision(weights, f"Always {actions.names[self.action]}.")
