"""Errors whose message is meant for the user: what is wrong, where, and what to do."""


class RatioRLError(Exception):
    """The base of all our errors. The command line prints these without a traceback."""


class InputError(RatioRLError, ValueError):
    """Data or a setting that cannot be used."""
