"""Strategies: learned, convex and simple."""
