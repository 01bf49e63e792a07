"""The walk-forward engine and its statistics."""
