"""The terms of a run: costs, limits, the calendar and accounting."""
