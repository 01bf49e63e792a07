"""The strategy protocol, and the strategies that learn nothing."""
