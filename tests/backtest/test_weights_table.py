"""`rr.Weights` trades every row of its table."""

import numpy as np
import pandas as pd
import pytest

import ratiorl as rr
from tests.markets import random_market

PRICES = random_market(300, 3)
TERMS = {"start": "2000-02-01", "fee_bps": 0}


def table_on(dates):
    return pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 3, len(dates)), dates, [*PRICES])


@pytest.mark.parametrize("lag", [0, 1, 4])
def test_a_daily_table_earns_what_its_rows_earn(lag):
    table = table_on(PRICES.index)
    result = rr.compare(PRICES, {"s": rr.Weights(table)}, lag=lag, max_weight=1, **TERMS)
    true = (table.shift(lag + 1) * PRICES.pct_change()).sum(axis=1)
    np.testing.assert_allclose(result.returns.s, true[result.returns.index], atol=1e-14)


def test_a_weekly_table_trades_after_each_row_and_drifts_between():
    table = table_on(PRICES.index[2::5])
    strategies = {"rows": rr.Weights(table), "calendar": rr.Weights(table, every_row=False)}
    result = rr.compare(PRICES, strategies, max_weight=0.99, **TERMS)
    assert result.weights["rows"].index[1:].equals(PRICES.index[23::5].rename("date"))
    assert len(result.weights["calendar"]) == 13
    assert set(result.limits_bound().strategy) == set(strategies)


def test_the_audit_delays_each_row():
    table = table_on(PRICES.index)
    audit = rr.audit(PRICES, {"s": rr.Weights(table)}, **TERMS)
    later = rr.compare(
        PRICES, {"s": rr.Weights(table)}, **TERMS | {"start": "2000-02-02", "lag": 2}
    )
    assert audit.lags.s[2] == pytest.approx(later.summary().omega.s, rel=1e-12)
