"""The two portfolios that a plan moves between, under its mandate."""

from dataclasses import dataclass, field, replace

import numpy as np

from ratiorl.checks import as_weights, check_share
from ratiorl.errors import InputError
from ratiorl.learners.menu.menus import Actions, Sleeves
from ratiorl.market.history import History
from ratiorl.optimise.problem import nearest
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import Mandate

SHARES = np.arange(6) / 5  # the menu: the share of wealth in the risky portfolio
LEAST_INVESTED = 0.1  # a mandate's caps may leave the rest in cash


@storable
@dataclass(frozen=True)
class Risky:
    """The risky portfolio: the blend of the backtester's menu, or the fixed weights `mix`.

    The rest of the wealth is in the *base*: cash, and whatever the mandate's minimums require.
    Both meet the mandate, and so does every mixture of the two.
    """

    mix: dict[str, float] | None
    max_weight: float
    mandate: Mandate = field(default_factory=Mandate)

    def __post_init__(self) -> None:
        check_share("max_weight (--max-weight)", self.max_weight)
        for name in ("max_tracking_error", "max_active", "max_active_sector", "beta"):
            if getattr(self.mandate, name) is not None:
                raise InputError(f"A plan has no benchmark. Take {name} out of its mandate.")
        for name in ("net", "max_names", "min_position"):
            if getattr(self.mandate, name) is not None:
                raise InputError(f"A plan cannot keep to {name}. Take it out of its mandate.")
        if self.most_moved < 1:
            raise InputError(
                f"A plan moves {SHARES[1]:.0%} of the wealth at a time, which is a turnover of "
                f"{SHARES[1] / 2:g}. Raise the mandate's max_turnover to that, or more."
            )

    @property
    def most_moved(self) -> int:
        """How many places on the menu one rebalance may move."""
        most = self.mandate.max_turnover
        return len(SHARES) if most is None else int(2 * most / SHARES[1] + 1e-9)

    def context(self, fee_bps: float = 0.0) -> Context:
        """The terms that the whole account keeps to."""
        return Context(fee_bps=fee_bps, mandate=self.mandate, min_exposure=LEAST_INVESTED)

    def weights(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Weights [row, base or risky, asset], each row's from the prices up to it."""
        limits = Rulebook.of(self.context(), history.assets, self.max_weight).limits
        limits = replace(limits, leverage=1.0)  # a plan does not borrow, even where it may
        allowed = history.investable[rows]
        if self.mix is None:
            actions = Actions.of(Sleeves(), Context(max_weight=self.max_weight), history)
            risky = np.array([actions.at(history, row).mean(axis=0) for row in rows.tolist()])
        else:
            mix = self._mix(history.assets)
            if not limits.met_by(mix, np.full(len(mix), True)):
                raise InputError("The mix (--mix) breaks the mandate. Change one of them.")
            risky = mix * allowed  # an asset that cannot be bought leaves cash
        base = np.zeros_like(risky)
        if self.mandate != Mandate():
            risky = np.array(
                [nearest(x, limits, among) for x, among in zip(risky, allowed, strict=True)]
            )
            base = np.array(
                [nearest(x, limits, among) for x, among in zip(base, allowed, strict=True)]
            )
        return np.stack([base, risky], axis=1)

    def _mix(self, assets: tuple[str, ...]) -> np.ndarray:
        mix = as_weights("The mix", self.mix, assets)
        if abs(mix.sum() - 1) > 1e-4:
            raise InputError(
                f"The mix sums to {mix.sum():g}. Make it sum to 1: the plan chooses the cash."
            )
        if mix.max() > self.max_weight:
            raise InputError(f"The mix has a weight of {mix.max():g}, which is above --max-weight.")
        return mix


def between(base: np.ndarray, risky: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    return base + share * (risky - base)
