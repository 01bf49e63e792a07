"""The goal planner: how much to put at risk, by time left and wealth, under limits on loss."""

from .build import plan
from .record import Allocation
from .result import Plan
from .terms import Terms

__all__ = ["Allocation", "Plan", "Terms", "plan"]
