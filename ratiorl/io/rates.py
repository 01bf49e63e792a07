"""Reading a risk-free rate from a file."""

from typing import Any

import pandas as pd

from ratiorl.market.rates import RiskFree


def read_risk_free(path: Any, **options: Any) -> RiskFree:
    return RiskFree.from_returns(pd.read_csv(path, index_col=0, parse_dates=True)["rf"])
