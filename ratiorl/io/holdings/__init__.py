"""Brokers' statements."""
