"""Grids of backtests."""
