"""Exact evaluation of a policy's ratio, and the best ratio."""
