"""The goal planner: how much to put at risk, by time left and wealth, under limits on loss."""

from ratiorl.planner.build import plan
from ratiorl.planner.record import Allocation
from ratiorl.planner.result import Plan
from ratiorl.planner.terms import Terms

__all__ = ["Allocation", "Plan", "Terms", "plan"]
