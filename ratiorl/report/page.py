"""What all reports share: templates that escape users' text, and figures that need no files."""

import base64
import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("ratiorl.report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(**values)


def picture(
    plot: Callable[..., Any], size: tuple[float, float], margins: tuple[float, float, float]
) -> str:
    """A plot as the source of an <img>. Its text is left for the browser to draw.

    The left, bottom and right margins are fixed, in inches: automatic layout would draw twice.
    """
    (width, height), (left, bottom, right) = size, margins
    figure = Figure(figsize=size)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - 0.35 / height)
    plot(ax=figure.subplots())
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ratiorl"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            svg := BytesIO(), format="svg", dpi=130, metadata={"Date": None, "Creator": None}
        )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
