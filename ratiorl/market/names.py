"""Which asset a name means, as brokers and vendors spell it."""

import re
from collections.abc import Iterable
from functools import cached_property

from ratiorl.errors import InputError, listed

_SEPARATORS = str.maketrans("./ ", "---")
_EXCHANGE = re.compile(
    r"\.(?![ABC]$)[A-Z]{1,2}$| [A-Z]{2}( Equity)?$|^(US|HK)\.(?=\w\w)", re.IGNORECASE
)


class AssetNames:
    """Case and separators do not matter: BRK.B, BRK/B and BRK B are all Yahoo's BRK-B.

    An exchange may: BA is Boeing and BA.L is BAE. Such a name only resembles the asset.
    """

    def __init__(self, assets: Iterable[str]) -> None:
        self._assets = tuple(assets)
        self._exact = {asset: i for i, asset in enumerate(self._assets)}

    @cached_property
    def _plain(self) -> dict[str, int | None]:
        """A spelling that two assets share means neither."""
        places: dict[str, int | None] = {}
        for i, plain in enumerate(map(_plain, self._assets)):
            places[plain] = None if plain in places else i
        return places

    def place(self, symbol: str) -> int | None:
        return self._exact[symbol] if symbol in self._exact else self._plain.get(_plain(symbol))

    def asset(self, symbol: str) -> str | None:
        return None if (i := self.place(symbol)) is None else self._assets[i]

    def exactly(self, symbol: str, names: list[str]) -> str | None:
        """The asset that a row names as it is spelt, by its symbol or else a full name or ISIN."""
        if self.place(symbol) is not None:
            return symbol if symbol in self._exact else None
        # A short code in another column could be anything.
        long_enough = (name for name in names if len(name) > 5 or not symbol)
        return next((name for name in long_enough if name in self._exact), None)

    def matched(self, names: Iterable[str]) -> list[str]:
        """A table's names, spelt as the assets are. Those of other things stay as they are.

        One that only resembles an asset which the table lacks is refused, since that asset would
        go without its values unseen.
        """
        names = list(names)
        if self._exact.keys() >= set(names):
            return names
        given: dict[str, str] = {}
        for name in names:
            if (first := given.setdefault(asset := self.asset(name) or name, name)) != name:
                raise InputError(f"Both {first} and {name} mean {asset}. Keep one spelling.")
        outside = [name for name in given if name not in self._exact]
        if near := resembling(outside, [asset for asset in self._assets if asset not in given]):
            pairs = listed((f"{name} for {asset}" for name, asset in near.items()), 3)
            raise InputError(
                f"Names differ from the assets' by an exchange's code or by punctuation: {pairs}. "
                "Spell them as the prices do or, if they are other securities, remove them."
            )
        return list(given)


def resembling(names: Iterable[str], assets: Iterable[str]) -> dict[str, str]:
    """The asset that each name may be, but for an exchange or punctuation, if there is one."""
    bare = {ticker: asset for asset in assets for ticker in _tickers(asset)}
    found = {}
    for name in names if bare else ():
        # What two names with colons share may be only their exchange.
        matches = map(bare.get, _tickers(name))
        if asset := next((a for a in matches if a and not (":" in a and ":" in name)), None):
            found[name] = asset
    return found


def _plain(symbol: str) -> str:
    return symbol.casefold().translate(_SEPARATORS)


def _tickers(symbol: str) -> list[str]:
    """What may be the symbol without its exchange, which stands on either side of a colon."""
    return [_plain(_EXCHANGE.sub("", part.strip())).replace("-", "") for part in symbol.split(":")]
