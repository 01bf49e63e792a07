"""The files that users keep: policies, plans and runs."""
