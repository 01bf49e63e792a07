import numpy as np
import pytest

import ratiorl as rr
from ratiorl.accounting.holding_periods import HoldingPeriods
from ratiorl.market.history import History
from tests.markets import random_market

PRICES = random_market(900, 2)


@pytest.mark.parametrize("rebalance", ["daily", "weekly", "monthly", "quarterly"])
def test_each_period_starts_where_an_earlier_one_ends_and_earns_the_price_ratio(rebalance):
    history, context = History.of(PRICES), rr.Context(rebalance=rebalance, lag=2)
    periods = HoldingPeriods.of(history, context)
    rows, hop, length = periods.rows, periods.hop, periods.length
    assert (rows[hop:] - rows[:-hop] == length).all() and length == context.holding_rows(
        PRICES.index
    )
    earned = periods.replay(history, context, np.tile(np.eye(2), (len(rows), 1, 1))).earned
    values = PRICES.to_numpy()
    np.testing.assert_allclose(
        (1 + earned).prod(axis=2), values[rows + 2 + length] / values[rows + 2]
    )


def test_no_usable_period_spans_a_hole_or_switches_from_one_that_does():
    prices = PRICES.drop(PRICES.index[400:470])
    history, context = History.of(prices), rr.Context()
    periods = HoldingPeriods.of(history, context)
    usable = periods.replay(history, context, np.ones((len(periods.rows), 1, 2)) / 2).usable
    rows, length = periods.rows, periods.length
    touches = (rows - length < 400) & (rows + 1 + length >= 400)
    assert touches.sum() >= 8
    np.testing.assert_array_equal(usable, ~touches & (np.arange(len(rows)) >= periods.hop))
    assert np.isfinite(rr.OmegaRL(menu=rr.SingleAssets()).camdp(prices).reward).all()
