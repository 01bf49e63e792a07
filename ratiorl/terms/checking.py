"""Checking options against their declarations."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from ratiorl.checks import check_choice, check_count, check_number
from ratiorl.errors import InputError, quoted
from ratiorl.terms.options import ANNUAL_RATES, Option, declared

ANNUAL = "It is an annual rate: write 3% as 0.03."


def check_options(
    options: Any, *groups: type, optional: Collection[str] = (), flagged: Collection[str] = ()
) -> None:
    for name, (each, meaning) in declared(*groups).items():
        if (value := getattr(options, name)) is None and name in optional:
            continue
        if meaning.kind == "flag" and not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {quoted(value)}.")
        if value is each.default or (isinstance(value, str) and value in meaning.choices):
            continue
        flag = (
            f"{name} (--{name.replace('_', '-')})"
            if "_" in name or meaning.kind in flagged
            else name
        )
        if meaning.kind == "count":
            check_count(flag, value, int(meaning.within[0]))
        elif meaning.kind in ("number", "share"):
            check_number(flag, value, *meaning.within, _hint(value, meaning))
        elif meaning.choices:
            check_choice(flag, value, meaning.choices)


def _hint(value: Any, meaning: Option) -> str:
    if meaning.hint:
        return meaning.hint
    if meaning.within == ANNUAL_RATES:
        return ANNUAL
    is_small = isinstance(value, Real) and abs(float(value)) <= 1
    return "Write 25% as 0.25." if meaning.kind == "share" and not is_small else ""
