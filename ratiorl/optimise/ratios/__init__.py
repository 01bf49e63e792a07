"""The cvxpy programs behind max-Omega and max-Sharpe."""
