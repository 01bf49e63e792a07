"""The walk-forward engine and its result."""
