"""The data as known on a date: prices, signals, members, volumes and rates."""
