"""Costs, the trading step and the ledger."""
