"""Look-ahead checks, and stresses of a backtest."""
