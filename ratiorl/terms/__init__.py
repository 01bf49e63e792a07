"""The terms of a run: options, the mandate, the benchmark and the calendar."""
