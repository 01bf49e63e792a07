"""The goal planner: how much to put at risk, by time left and wealth, under limits on loss."""
