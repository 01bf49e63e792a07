"""The menu model: which allocation to hold in each regime."""
