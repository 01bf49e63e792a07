"""Signals, regimes, risk, menus, and the market as a CAMDP."""
