"""A mapped array too large to check when it is opened, whose rows are checked as they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NEED_NO_VALUES = frozenset(
    {"shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"}
    | {"filename", "offset", "mode"}
)
_COPYING = frozenset({"__array__", "__copy__", "__deepcopy__", "__reduce_ex__", "__dlpack__"})


class _Rows:
    def __init__(self, array: NDArray[Any], check: Callable[[NDArray[np.intp]], None]) -> None:
        self.array, self.check = array, check
        self.numbers = np.arange(len(array))
        self.unchecked = np.ones(len(array), bool)

    def checked(self, index: Any = slice(None)) -> NDArray[Any]:
        """The plain array, once the rows that `index` touches are known to be right."""
        first = index[0] if isinstance(index, tuple) and index else index
        if not isinstance(first, slice) and np.asarray(first).dtype.kind not in "iu":
            is_row_mask = np.asarray(first).dtype == bool and np.ndim(first) == 1
            first = first if is_row_mask else slice(None)
        rows = np.ravel(self.numbers[first if isinstance(first, slice) else np.asarray(first)])
        if len(rows := np.unique(rows[self.unchecked[rows]])):
            self.check(rows)
            self.unchecked[rows] = False
        return self.array


class CheckedArray(np.memmap):
    """Indexing checks the rows that it takes; methods and numpy's functions check them all.

    It is a real array, so that any library accepts it. The price is that `np.asarray` and
    `torch.tensor` take its memory without asking: give them `array[:]`.
    """

    _rows: _Rows | None = None
    """None in what numpy derives from it, which has been checked by then."""

    @classmethod
    def of(cls, array: NDArray[Any], check: Callable[[NDArray[np.intp]], None]) -> "CheckedArray":
        """`check` is given each row's number once, and must leave those rows right or raise."""
        view = array.view(cls)
        view._rows = _Rows(array, check)
        return view

    def __getitem__(self, index: Any) -> Any:
        return (
            super().__getitem__(index) if self._rows is None else self._rows.checked(index)[index]
        )

    def __getattribute__(self, name: str) -> Any:
        needs_values = name in _COPYING or not (name.startswith("_") or name in _NEED_NO_VALUES)
        if needs_values and self._rows is not None:
            return getattr(self._rows.checked(), name)
        return super().__getattribute__(name)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        options = {key: _plain(value) for key, value in options.items()}
        return getattr(ufunc, method)(*_plain(inputs), **options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        options = {key: _plain(value) for key, value in options.items()}
        return super().__array_function__(function, types, _plain(inputs), options)


def _plain(value: Any) -> Any:
    if isinstance(value, CheckedArray):
        return np.asarray(value) if value._rows is None else value._rows.checked()
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
