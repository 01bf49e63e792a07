"""Checking options against their declarations."""

from numbers import Real
from typing import Any

from ratiorl.checks import check_choice, check_count, check_number
from ratiorl.terms.options import ANNUAL_RATES, declared

ANNUAL = "It is an annual rate: write 3% as 0.03."


def check_options(options: Any, *groups: type) -> None:
    for name, (each, meaning) in declared(*groups).items():
        value = getattr(options, name)
        if value is each.default or (isinstance(value, str) and value in meaning.choices):
            continue
        flag = f"{name} (--{name.replace('_', '-')})" if "_" in name else name
        if meaning.kind == "count":
            check_count(flag, value, int(meaning.within[0]))
        elif meaning.kind in ("number", "share"):
            hint = ANNUAL if meaning.within == ANNUAL_RATES else "Write 25% as 0.25."
            hint *= not isinstance(value, Real) or abs(float(value)) > 1 or hint == ANNUAL
            check_number(flag, value, *meaning.within, hint if meaning.kind == "share" else "")
        elif meaning.choices:
            check_choice(flag, value, meaning.choices)
