"""Measures of returns, and tests of skill against luck."""
