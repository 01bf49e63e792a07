"""The exact solver for limits on utility, beside that for ratios."""

from ratiorl.utility import UtilitySolver as UtilitySolver
