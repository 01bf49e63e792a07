"""What all reports share: templates that escape users' text, and figures that need no files."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:  # Importing matplotlib takes as long as drawing, so whoever draws does it.
    from matplotlib.figure import Figure

# Text is left for the browser to draw, and a line's points are thinned to what can be seen.
_STYLE = {"svg.fonttype": "none", "path.simplify_threshold": 0.4}


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("ratiorl.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return templates.get_template(template).render(**values)


@contextmanager
def drawing(style: dict[str, Any]) -> Iterator[None]:
    """The page's own style, whatever the user's matplotlib settings."""
    from matplotlib import rc_context, rcParamsDefault

    defaults: Any = {key: rcParamsDefault[key] for key in rcParamsDefault if key != "backend"}
    with rc_context(defaults | _STYLE | style), warnings.catch_warnings():
        # The browser has glyphs that matplotlib lacks.
        warnings.simplefilter("ignore", UserWarning)
        yield


def as_svg(
    figure: Figure, size: tuple[float, float], margins: tuple[float, ...], salt: object
) -> str:
    """An element for a page, in which matplotlib has escaped the text.

    The margins (left, bottom, right, top) are fixed, in inches: a layout would draw twice. Ids
    must differ within a page, so each figure needs a `salt` of its own.
    """
    from matplotlib import rcParams

    rcParams["svg.hashsalt"] = str(salt)
    (width, height), (left, bottom, right, top) = size, margins
    figure.set_size_inches(size)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    unsigned = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    figure.savefig(svg := StringIO(), format="svg", dpi=130, metadata=unsigned)
    text = svg.getvalue()
    return text[text.index("<svg") :]
