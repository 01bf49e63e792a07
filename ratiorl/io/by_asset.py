"""Numbers by asset, such as target weights or forecasts, from a file or from text."""

from pathlib import Path
from typing import Any

from ratiorl.checks import as_mix
from ratiorl.errors import InputError
from ratiorl.io.reading import Reading, is_file
from ratiorl.io.side_tables import read_labels


def read_by_asset(given: Any, what: str, reading: Reading) -> dict[str, float]:
    """From text such as A=0.6,B=40%, or a file with a column of assets and one headed `what`."""
    if not is_file(given):
        if "=" not in str(given):
            raise InputError(f"There is no file named {given}. Give one, or text such as KO=25%.")
        return as_mix(f"the {what}s", given)
    cells = read_labels(Path(given).expanduser(), reading, what)
    try:
        return as_mix(what, {name: cell.replace(",", ".") for name, cell in cells.items()})
    except InputError:
        raise InputError(
            f"{given} must have a row for each asset, with its {what} as a number such as 0.25 or "
            f"25%, under the headings symbol and {what}."
        ) from None
