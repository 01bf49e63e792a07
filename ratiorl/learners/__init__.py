"""Strategies that learn on the market's CAMDP."""
