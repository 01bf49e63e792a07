"""cvxportfolio's single-period optimisation with costs, as a strategy on our ledger."""

import logging

import cvxportfolio as cvx
import numpy as np
import pandas as pd

from ratiorl.market.history import History
from ratiorl.optimise.decision import Decision
from ratiorl.strategies.protocol import BuiltIn, Fitted

RISK_AVERSION = 3  # as in the example in its README

logging.getLogger("cvxportfolio").setLevel(logging.ERROR)


class SinglePeriod(BuiltIn):
    """Its default forecasts, from the whole past. The fee is spread over a holding period."""

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        allowed = history.investable[-1] & (history.age > 20)
        names = np.array(history.assets)[allowed].tolist()
        past = np.where(history.alive, history.returns, np.nan)[1:, allowed]
        # It takes the last row for today's, whose return is not yet known, and does not read it.
        returns = pd.DataFrame(np.vstack([past, 0 * past[-1]]), history.dates, names).assign(
            cash=0.0
        )
        data = cvx.UserProvidedMarketData(returns, cash_key="cash", min_history=pd.Timedelta(0))
        fee = fitted.context.fee_bps / 1e4 / fitted.context.holding_rows(history.dates)
        objective = cvx.ReturnsForecast() - RISK_AVERSION * cvx.FullCovariance()
        policy = cvx.SinglePeriodOptimization(
            objective - cvx.TransactionCost(a=fee, b=None),
            [cvx.LongOnly(), cvx.NoCash()],
            include_cash_return=False,
            solver="CLARABEL",
        )
        holdings = pd.Series([*held[allowed], 1 - held[allowed].sum()], [*names, "cash"])
        trades = policy.execute(holdings, data, history.dates[-1])[0]
        weights = np.zeros(len(held))
        weights[allowed] = (holdings + trades)[names].clip(lower=0)
        return Decision(weights / weights.sum())
