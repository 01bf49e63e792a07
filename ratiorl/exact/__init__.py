"""Exact evaluation and solvers."""
