"""Ratio RL with no finance: cost-aware MDPs and their learners."""
