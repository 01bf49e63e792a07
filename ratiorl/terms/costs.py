"""What trading and borrowing cost, as arrays."""

from typing import NamedTuple

import numpy as np


class Costs(NamedTuple):
    """The tables are [row, asset], or have one row where they never change."""

    fees: np.ndarray  # [asset]
    half_spreads: np.ndarray
    illiquidity: np.ndarray  # volatility ÷ the root of the money traded in a row
    impact: float  # the square-root law's coefficient
    borrow: float  # a year, on shorts
    margin: float  # a year, on borrowed cash, over what cash earns

    def at(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """(linear, impact) by asset: trading money x costs linear·|x| + impact·|x|^1.5."""
        spreads = self.half_spreads[min(row, len(self.half_spreads) - 1)]
        illiquidity = self.illiquidity[min(row, len(self.illiquidity) - 1)]
        return self.fees + spreads, self.impact * illiquidity
