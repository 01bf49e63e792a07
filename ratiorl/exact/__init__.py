"""Exact evaluation and solvers."""

from ratiorl.exact import utilities as utilities
