"""Write docs/api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import ratiorl as rr

PAGE = Path(__file__).with_name("api.md")
# Each part of the page, and the folders whose names it lists.
PARTS = {
    "Backtests and reports": ("backtest", "auditing", "report"),
    "Data and files": ("market", "io"),
    "Strategies and orders": ("strategies", "account"),
    "Terms of a run": ("terms",),
    "Learners and their market models": ("learners", "stats"),
    "Plans": ("planner",),
    "Ratio learners": ("rl",),
    "Utility-constrained MDPs": ("utility",),
    "Errors": ("errors",),
}
# Functions return these, and a protocol is only implemented.
NEVER_CALLED = (rr.Comparison, rr.Fitted, rr.Plan, rr.Strategy)
_PARAMETER = re.compile(r"^(\*{0,2}[a-z_]\w*(?:, \w+)*): ", re.M)


def public_names() -> dict[str, Any]:
    """Every public name, and the functions of a public module under their dotted names."""
    found = {}
    for name in rr.__all__:
        found[name] = thing = getattr(rr, name)
        if inspect.ismodule(thing):
            own = inspect.getmembers(thing, lambda x, m=thing: inspect.getmodule(x) is m)
            found |= {
                f"{name}.{key}": x for key, x in own if inspect.isfunction(x) and key[0] != "_"
            }
    return found


def parameters(thing: Any) -> list[inspect.Parameter]:
    if inspect.ismodule(thing) or thing in NEVER_CALLED:
        return []
    try:
        every = inspect.signature(thing).parameters.values()
    except ValueError:  # An exception, which takes what Python's own do.
        return []
    return [each for each in every if each.name != "self" and each.name[0] != "_"]


def _call(name: str, thing: Any) -> str:
    """The signature without annotations, which read differently from one Python to the next."""
    bare = [each.replace(annotation=each.empty) for each in parameters(thing)]
    return name + re.sub(r"<[^<>]*>", "...", str(inspect.Signature(bare)))


def _markdown(doc: str) -> str:
    words, _, example = doc.partition("Example:")
    words = _PARAMETER.sub(r"- `\1`: ", words.strip())
    code = f"\n\n```pycon\n{textwrap.dedent(example).strip()}\n```" if example else ""
    return words + code


def _members(cls: type) -> Iterator[str]:
    """A line for each documented method and property that the class or our own bases define."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        member = vars(owner)[name]
        if name[0] == "_" or not owner.__module__.startswith("ratiorl"):
            continue
        if isinstance(member, property | cached_property):
            call = name
        elif inspect.isroutine(member := getattr(cls, name)):
            call = _call(name, member)
        else:
            continue
        if member.__doc__ and "History" not in str(getattr(member, "__annotations__", "")):
            words = _PARAMETER.sub(r"`\1`: ", inspect.cleandoc(member.__doc__))
            text = " ".join(words.partition("Example:")[0].split()).replace("|", r"\|")
            yield f"| `{call}` | {text} |"


def _entry(name: str, thing: Any) -> str:
    parts = [f"### {name}"]
    if parameters(thing) or inspect.isfunction(thing):
        call = textwrap.fill(_call(f"rr.{name}", thing), 96, subsequent_indent="    ")
        parts.append(f"```text\n{call}\n```")
    parts.append(_markdown(inspect.getdoc(thing) or ""))
    if inspect.isclass(thing) and (members := list(_members(thing))):
        parts.append("\n".join(["| Member | |", "|---|---|", *members]))
    return "\n\n".join(parts)


def page() -> str:
    names = public_names()
    part_of = {folder: part for part, folders in PARTS.items() for folder in folders}
    listed: dict[str, list[str]] = {part: [] for part in PARTS}
    for name in sorted(names, key=str.lower):
        listed[part_of[inspect.getmodule(names[name]).__name__.split(".")[1]]].append(name)
    contents = [
        f"| {part} | {', '.join(f'[{x}](#{_anchor(x)})' for x in within if '.' not in x)} |"
        for part, within in listed.items()
    ]
    opening = (
        "# API reference\n\nEvery public name, as `help()` gives it. The examples begin with "
        "`import ratiorl as rr`.\n`python docs/make_api.py` writes this page from the docstrings."
    )
    blocks = [opening, "\n".join(["| Topic | Names |", "|---|---|", *contents])]
    for part, within in listed.items():
        blocks += [f"## {part}", *(_entry(name, names[name]) for name in within)]
    return "\n\n".join(blocks) + "\n"


def _anchor(name: str) -> str:
    """Headings that differ only in case are numbered in order, and a class comes first."""
    return name.lower() + "-1" * (name.islower() and name.capitalize() in rr.__all__)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
