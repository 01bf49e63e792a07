"""Finding the tables that a user's code brings with it, and swapping them for a while."""

import inspect
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratiorl.auditing.libraries import is_users
from ratiorl.strategies.protocol import Fitted

_DEEPEST = 10
_SHORTEST = 13  # A table by month of the year is no history.
_ARRAYS = (pd.DataFrame, pd.Series, np.ndarray)
_PLAIN = (str, bytes, int, float, np.generic, pd.Index, type(None))
_STORES = ("pyarrow", "polars", "sqlite3", "duckdb", "h5py", "tables", "zarr", "xarray")


class _Slot(NamedTuple):
    """A place that holds a value: a global, a closure's cell, an attribute or an item."""

    name: str
    get: Callable[[], Any]
    put: Callable[[Any], object]


@dataclass(eq=False)
class OwnTable:
    """A pandas table, array, list or dict whose `axis` might be time."""

    name: str
    value: Any
    axis: int
    slots: list[_Slot] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.value.shape[self.axis] if isinstance(self.value, _ARRAYS) else len(self.value)

    @property
    def dated(self) -> bool:
        return _has_dates(self.value)

    def shuffled(self, first: int = 0, stop: int | None = None) -> Any:
        """A copy with these rows' values in another order, under the same labels."""
        order, value = np.arange(self.length), self.value
        np.random.default_rng(0).shuffle(order[first:stop])
        if isinstance(value, np.ndarray):
            return value.take(order, self.axis)
        if isinstance(value, pd.DataFrame | pd.Series):
            return value.take(order, self.axis).set_axis(value.axes[self.axis], axis=self.axis)
        items = list(value.values() if isinstance(value, dict) else value)
        moved = [items[row] for row in order]
        if isinstance(value, dict):
            copy = value.copy()
            copy.update(zip(value, moved, strict=True))
            return copy
        return tuple(moved) if isinstance(value, tuple) else moved

    def negated(self) -> Any:
        """A copy of other sign and size: it changes what no order does, such as a mean."""
        if isinstance(self.value, pd.DataFrame):
            return self.value.apply(_negated)
        return _negated(self.value) if isinstance(self.value, _ARRAYS) else self.value


class _Tensor(OwnTable):
    """Another library's array, such as JAX's. Its change is to be taken away."""

    @property
    def length(self) -> int:
        return self.value.shape[self.axis]

    def shuffled(self, first: int = 0, stop: int | None = None) -> None:
        return None


class _Sealed(OwnTable):
    """What may hold any date and cannot be shuffled: an open file, another library's table, or a
    policy fitted on the dates being tested. Its change is to be taken away."""

    dated = True

    def shuffled(self, first: int = 0, stop: int | None = None) -> None:
        return None


def _is_store(value: Any) -> bool:
    if issubclass(type(value), io.IOBase):
        return not value.closed and value.readable()
    library = str(type(value).__module__).partition(".")[0]
    return library in _STORES or type(value) is np.lib.npyio.NpzFile


def _is_tensor(value: Any) -> bool:
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def _negated(values: Any) -> Any:
    return -2 * values if values.dtype.kind == "f" else values


def _has_dates(value: Any) -> bool:
    if not isinstance(value, pd.DataFrame | pd.Series):
        return False
    levels = (axis.get_level_values(k) for axis in value.axes for k in range(axis.nlevels))
    return any(
        level.inferred_type in ("datetime64", "datetime", "date", "period") for level in levels
    )


def _names_assets(axis: pd.Index, assets: tuple[str, ...]) -> bool:
    return axis.inferred_type == "string" and bool(axis.isin(assets).any())


def _time_axis(value: Any, assets: tuple[str, ...]) -> int | None:
    """The longest axis that is not by asset, if it is long enough to be a history."""
    if isinstance(value, pd.DataFrame | pd.Series):
        sizes = [len(axis) * (not _names_assets(axis, assets)) for axis in value.axes]
        if _has_dates(value):
            return int(np.argmax(sizes))
    elif isinstance(value, dict):
        sizes = [len(value) * value.keys().isdisjoint(assets)]
    elif isinstance(value, np.ndarray | list | tuple) or _is_tensor(value):
        shape = [len(value)] if isinstance(value, list | tuple) else getattr(value, "shape", ())
        sizes = [size * (size != len(assets)) for size in shape]
    else:
        return None
    return int(np.argmax(sizes)) if max(sizes, default=0) >= _SHORTEST else None


def own_tables(code: Any, assets: tuple[str, ...], start: pd.Timestamp) -> list[OwnTable]:
    """Every table that `code` can reach through attributes, globals, closures and defaults, and
    every policy there that learned from dates after `start`."""
    tables: dict[int, OwnTable] = {}
    seen: dict[int, Any] = {}  # It keeps the values, so that no id is reused.
    queue = deque([(_Slot("", lambda: code, lambda new: None), 0)])
    while queue:
        slot, depth = queue.popleft()
        try:
            value = slot.get()
        except (AttributeError, ValueError):  # An attribute or a cell that was never set.
            continue
        if isinstance(value, _PLAIN):
            continue
        if id(value) not in seen:
            seen[id(value)] = value
            if (axis := _time_axis(value, assets)) is not None:
                tables[id(value)] = (_Tensor if _is_tensor(value) else OwnTable)(
                    slot.name, value, axis
                )
            if isinstance(value, Fitted) and _learned_after(value, start):
                tables[id(value)] = _Sealed(f"{slot.name}: {value!r}", value, 0)
            elif _is_store(value):
                tables[id(value)] = _Sealed(slot.name, value, 0)
            elif depth < _DEEPEST and not isinstance(value, _ARRAYS):
                queue.extend((inner, depth + 1) for inner in _slots(value, slot))
        if id(value) in tables:
            tables[id(value)].slots.append(slot)
    return list(tables.values())


def _learned_after(fitted: Fitted, date: pd.Timestamp) -> bool:
    return fitted.learned is not None and pd.Timestamp(fitted.training_window[1]) > date


@contextmanager
def swapped(tables: Sequence[OwnTable], change: Callable[[OwnTable], Any]) -> Iterator[None]:
    """Put a changed copy wherever each table is held, and the table itself back afterwards."""
    replaced: list[tuple[_Slot, Any]] = []
    try:
        for table in reversed(tables):  # The innermost first, as it may sit in another.
            copy = change(table)
            for slot in table.slots:
                replaced.append((slot, slot.get()))
                slot.put(copy)
        yield
    finally:
        for slot, value in reversed(replaced):
            slot.put(value)


def _items(holder: Any, keys: Any, name: str = "") -> Iterator[_Slot]:
    for key in (key for key in keys if not isinstance(holder[key], _PLAIN)):
        get, put = partial(holder.__getitem__, key), partial(holder.__setitem__, key)
        yield _Slot(name or str(key), get, put)


def _attribute(holder: Any, attribute: str, name: str = "") -> _Slot:
    assign = setattr if isinstance(holder, type) else object.__setattr__  # even if it is frozen
    get = partial(getattr, holder, attribute)
    if isinstance(holder, type):
        get = partial(inspect.getattr_static, holder, attribute)
    return _Slot(name or attribute, get, partial(assign, holder, attribute))


def _tuple_item(slot: _Slot, index: int) -> _Slot:
    def put(new: Any) -> None:
        old = slot.get()
        slot.put(getattr(old, "_make", tuple)((*old[:index], new, *old[index + 1 :])))

    return _Slot(slot.name, lambda: slot.get()[index], put)


def _fixed(name: str, value: Any) -> _Slot:
    return _Slot(name, lambda: value, lambda new: None)


def _slots(value: Any, slot: _Slot) -> Iterator[_Slot]:
    """The places inside `value`, which `slot` holds. Libraries' code is not entered."""
    if isinstance(value, dict):
        yield from _items(value, list(value), slot.name)
    elif isinstance(value, list):
        yield from _items(value, range(len(value)), slot.name)
    elif isinstance(value, tuple):
        yield from (_tuple_item(slot, index) for index in range(len(value)))
    elif isinstance(value, partial):
        rebuild = lambda args: slot.put(partial(value.func, *args, **value.keywords))  # noqa: E731
        yield _Slot("an argument", lambda: slot.get().args, rebuild)
        yield from (_fixed("", value.func), *_items(value.keywords, list(value.keywords)))
    elif isinstance(value, MethodType):
        yield from (_fixed("", value.__func__), _fixed(slot.name, value.__self__))
    elif isinstance(value, property | staticmethod | classmethod):
        yield _fixed("", value.fget if isinstance(value, property) else value.__func__)
    elif isinstance(value, FunctionType):
        yield from _function_slots(value)
    elif isinstance(value, type):
        for kind in value.__mro__:
            if is_users(kind.__module__):
                yield from (_attribute(kind, name) for name in vars(kind) if _is_member(name))
    elif not isinstance(value, ModuleType) or is_users(value.__name__):
        attributes = _own_attributes(value)
        yield from _items(attributes, list(filter(_is_member, attributes)))
        if is_users(type(value).__module__):
            yield _fixed("", type(value))
            members = inspect.getmembers(type(value), lambda x: type(x) is MemberDescriptorType)
            yield from (_attribute(value, name) for name, _ in members)


def _own_attributes(value: Any) -> dict[str, Any]:
    """Not by `getattr`, which a proxy such as `list[float]` answers for something else."""
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes if isinstance(attributes, dict) else {}


def _is_member(name: str) -> bool:
    return not str(name).startswith("__") or name in ("__init__", "__call__", "__wrapped__")


def _function_slots(function: FunctionType) -> Iterator[_Slot]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield _attribute(cell, "cell_contents", name)
    yield from _items(vars(function), list(vars(function)))
    if is_users(function.__module__):
        used = sorted(_global_names(function.__code__) & function.__globals__.keys())
        yield from _items(function.__globals__, used)
        yield _attribute(function, "__defaults__", "a default argument")
        yield _attribute(function, "__kwdefaults__", "a default argument")


def _global_names(code: CodeType) -> set[str]:
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
