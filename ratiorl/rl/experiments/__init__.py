"""The cost-aware paper's experiments."""
