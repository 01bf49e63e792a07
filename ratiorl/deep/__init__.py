"""The neural learner."""
