"""What all reports share: templates that escape users' text, and figures that need no files."""

import base64
import warnings
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("ratiorl.report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template(template).render(**values)


def embed(figure: Figure) -> str:
    """The figure as the source of an <img>. Its text is left for the browser to draw."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ratiorl"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            picture := BytesIO(), format="svg", dpi=130, metadata={"Date": None, "Creator": None}
        )
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
