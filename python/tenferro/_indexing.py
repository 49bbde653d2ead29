"""NumPy's indexing for Arrays, updates that return a copy, and the functions that take index arrays."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _core
from ._creation import arange, asarray
from ._dtypes import convert_operand
from ._structure import astype, ravel
from ._typing import Integers, Operand, Result, preserves_array

if TYPE_CHECKING:
    from ._array import Array

__all__ = ["dynamic_slice", "dynamic_update_slice", "put_along_axis", "take", "take_along_axis"]


_SLICE_END = np.iinfo(np.int64).max  # TFR_END
_BASIC_ITEM_TYPES = frozenset((int, slice))


@dataclasses.dataclass(slots=True)
class _ParsedIndex:
    """An index as a view, followed by a gather on some axes of that view."""

    #: The indices that the view selects on each axis of the array.
    ranges: list[range] = dataclasses.field(default_factory=list)
    #: It lacks the axes of integers, unless there are index arrays, and has those of None.
    view_shape: list[int] = dataclasses.field(default_factory=list)
    #: For each axis of the view, that of the array, or None for a new one.
    source_axes: list[int | None] = dataclasses.field(default_factory=list)
    index_arrays: list[Any] = dataclasses.field(default_factory=list)
    #: The axes of the view to which `index_arrays` refer.
    indexed_axes: list[int] = dataclasses.field(default_factory=list)
    #: An Ellipsis that stands for no axis separates index arrays, so their shape comes first in the result.
    is_separated: bool = False

    def add_axis(self, selected: range | None, index_array: Any = None) -> None:
        if index_array is not None:
            self.index_arrays.append(index_array)
            self.indexed_axes.append(len(self.view_shape))
        self.source_axes.append(None if selected is None else len(self.ranges))
        self.view_shape.append(1 if selected is None else len(selected))
        if selected is not None:
            self.ranges.append(selected)


def _convert_item(item: Any) -> Any:
    """Returns None, Ellipsis, a slice, an int, or an integer or bool Array or ndarray."""
    if item is None or item is Ellipsis or type(item) in (slice, int):
        return item
    if isinstance(item, np.integer):
        return operator.index(item)
    array = item if isinstance(item, _core.ArrayBase) else np.asarray(item)
    if array.size == 0 and isinstance(item, list | tuple):
        return np.asarray(item, np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            f"an index has dtype {array.dtype}, but only integers, slices, Ellipsis, None, "
            "and integer or boolean arrays are valid"
        )
    return array


def _is_array(item: Any) -> bool:
    return isinstance(item, np.ndarray | _core.ArrayBase)


def _count_indexed_axes(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return int(item.ndim) if _is_array(item) and item.dtype == np.bool_ else 1


def _move_to_engine(indices: Any) -> Any:
    """Indices are part of the call, like the bounds of a slice, so they need no explicit transfer."""
    return (
        _core.upload(indices) if isinstance(indices, np.ndarray) and _core.get_engine().device != "cpu" else indices
    )


def _add_mask(parsed: _ParsedIndex, mask: Any, extents: tuple[int, ...]) -> None:
    if mask.shape != extents:
        raise IndexError(f"a boolean index has the shape {mask.shape}, but the axes that it indexes have {extents}")
    if mask.ndim == 0:
        parsed.add_axis(None, _move_to_engine(np.zeros(int(bool(mask)), np.int64)))
        return
    if isinstance(mask, _core.ArrayBase) and mask.device == "trace":
        raise IndexError("under jit a shape cannot depend on a traced boolean index; use tenferro.where")
    all_indices = map(_move_to_engine, np.nonzero(mask)) if isinstance(mask, np.ndarray) else _core.nonzero(mask)
    for extent, indices in zip(extents, all_indices, strict=True):
        parsed.add_axis(range(extent), indices)


def _add_integer(parsed: _ParsedIndex, index: int, extent: int, has_arrays: bool) -> None:
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {len(parsed.ranges)} with size {extent}")
    selected = range(index % extent, index % extent + 1)
    if has_arrays:
        parsed.add_axis(selected, 0)
    else:
        parsed.ranges.append(selected)


def _parse_index(shape: tuple[int, ...], index: Any) -> _ParsedIndex:
    items = [_convert_item(item) for item in (index if isinstance(index, tuple) else (index,))]
    remaining_count = len(shape) - sum(map(_count_indexed_axes, items))
    if remaining_count < 0:
        raise IndexError(
            f"too many indices: the array has {len(shape)} axes, but {len(shape) - remaining_count} are indexed"
        )
    ellipsis_count = sum(item is Ellipsis for item in items)
    if ellipsis_count > 1:
        raise IndexError("an index can have only one Ellipsis")
    has_arrays = any(map(_is_array, items))
    parsed = _ParsedIndex()
    count_before_ellipsis = 0
    for item in items if ellipsis_count else [*items, Ellipsis]:
        axis = len(parsed.ranges)
        if item is Ellipsis:
            count_before_ellipsis = len(parsed.index_arrays)
            for extent in shape[axis : axis + remaining_count]:
                parsed.add_axis(range(extent))
        elif item is None:
            parsed.add_axis(None)
        elif isinstance(item, slice):
            parsed.add_axis(range(shape[axis])[item])
        elif isinstance(item, int):
            _add_integer(parsed, item, shape[axis], has_arrays)
        elif item.dtype == np.bool_:
            _add_mask(parsed, item, shape[axis : axis + item.ndim])
        else:
            parsed.add_axis(range(shape[axis]), _move_to_engine(item))
    parsed.is_separated = 0 < count_before_ellipsis < len(parsed.index_arrays)
    return parsed


def _slice_axis(x: "Array", axis: int, selected: range, extent: int) -> "Array":
    """Returns the view of the indices `selected` on an axis of that extent."""
    if selected == range(extent):
        return x
    if len(selected) < 2:  # Its bounds and its step can be arbitrarily large.
        start = selected[0] if selected else 0
        return _core.slice_axis(x, axis, start, start + len(selected), 1)
    stop = selected[-1] + (1 if selected.step > 0 else -1)
    return _core.slice_axis(x, axis, selected.start, stop if stop >= 0 else _SLICE_END, selected.step)


def _create_view(x: "Array", parsed: _ParsedIndex) -> "Array":
    for axis, extent in enumerate(x.shape):
        x = _slice_axis(x, axis, parsed.ranges[axis], extent)
    return _core.reshape(x, parsed.view_shape)


def _list_result_axes(parsed: _ParsedIndex) -> list[int | None]:
    """Returns the axes of the view in the order of the result, with None for the shape of the index arrays."""
    axes: list[int | None] = [axis for axis in range(len(parsed.view_shape)) if axis not in parsed.indexed_axes]
    if parsed.indexed_axes:
        first, last = parsed.indexed_axes[0], parsed.indexed_axes[-1]
        is_adjacent = last - first + 1 == len(parsed.indexed_axes) and not parsed.is_separated
        axes.insert(first if is_adjacent else 0, None)
    return axes


def _apply_basic_items(x: "Array", items: tuple[Any, ...]) -> "Array":
    """Applies at most x.ndim ints and slices one at a time, which is several times faster than parsing them all."""
    shape = x.shape
    for axis in reversed(range(len(items))):
        item = items[axis]
        if type(item) is int:
            x = _core.select(x, axis, item)
        else:
            x = _slice_axis(x, axis, range(shape[axis])[item], shape[axis])
    return x


def get_item(x: "Array", index: Any) -> "Array":
    """Returns x[index]."""
    items = index if type(index) is tuple else (index,)
    if len(items) <= x.ndim and _BASIC_ITEM_TYPES.issuperset(map(type, items)):
        return _apply_basic_items(x, items)
    parsed = _parse_index(x.shape, index)
    view = _create_view(x, parsed)
    axes = parsed.indexed_axes
    if not axes:
        return view
    if parsed.is_separated:
        view = view.transpose(axes + [axis for axis in range(view.ndim) if axis not in axes])
        axes = list(range(len(axes)))
    return _core.gather(view, tuple(parsed.index_arrays), axes)


def _compute_scatter_indices(parsed: _ParsedIndex) -> tuple[list[Any], tuple[int, ...]]:
    """Returns an index array or an integer for each axis of the array, and the shape of the selected elements."""
    try:
        index_shape = np.broadcast_shapes(*map(np.shape, parsed.index_arrays))
    except ValueError:
        shapes = " ".join(str(np.shape(indices)) for indices in parsed.index_arrays)
        raise IndexError(f"index arrays of the shapes {shapes} cannot be broadcast together") from None
    indices: list[Any] = [selected.start for selected in parsed.ranges]
    reversed_shape: list[int] = []
    for view_axis in reversed(_list_result_axes(parsed)):
        trailing_axes = (1,) * len(reversed_shape)
        if view_axis is None:
            for indexed_axis, index_array in zip(parsed.indexed_axes, parsed.index_arrays, strict=True):
                axis = parsed.source_axes[indexed_axis]
                if axis is not None and _is_array(index_array):
                    indices[axis] = index_array.reshape(index_array.shape + trailing_axes)
            reversed_shape += reversed(index_shape)
            continue
        axis = parsed.source_axes[view_axis]
        if axis is not None:
            selected = parsed.ranges[axis]
            step = selected.step if len(selected) > 1 else 1
            vector = arange(selected.start, selected.start + step * len(selected), step)
            indices[axis] = vector.reshape(vector.shape + trailing_axes)
        reversed_shape.append(parsed.view_shape[view_axis])
    return indices, tuple(reversed(reversed_shape))


def _broadcast_updates(values: "Array", shape: tuple[int, ...]) -> "Array":
    """Broadcasts as an assignment in NumPy does, which also drops leading axes of extent 1."""
    extra_count = values.ndim - len(shape)
    if extra_count > 0 and math.prod(values.shape[:extra_count]) == 1:
        values = values.reshape(values.shape[extra_count:])
    return _core.broadcast_to(values, shape)


def _convert_updates(values: Operand, dtype: np.dtype[Any]) -> "Array":
    if isinstance(values, _core.ArrayBase):
        return _core.astype(asarray(values), dtype)
    host_values = np.asarray(values, dtype)
    return _core.full(host_values[()], (), dtype) if host_values.ndim == 0 else _core.from_numpy(host_values, False)


def _scatter(x: "Array", index: Any, values: "Array", adds: bool) -> "Array":
    if (
        isinstance(index, _core.ArrayBase)
        and index.dtype == np.bool_
        and index.shape == x.shape
        and np.ndim(values) == 0
    ):
        return _core.where(
            asarray(index), x + values if adds else values, x
        )  # Unlike a scatter, jit can trace this.
    parsed = _parse_index(x.shape, index)
    if not parsed.index_arrays and all(selected.step == 1 for selected in parsed.ranges):
        updates = _broadcast_updates(values, tuple(parsed.view_shape))
        block = (_create_view(x, parsed) + updates if adds else updates).reshape([len(r) for r in parsed.ranges])
        starts = _move_to_engine(np.array([selected.start for selected in parsed.ranges], np.int64))
        return _core.dynamic_update(x, starts, block)
    scatter = _core.scatter_add if adds else _core.scatter
    indices, shape = _compute_scatter_indices(parsed)
    updates = _broadcast_updates(values, shape)
    if (
        parsed.source_axes == list(range(x.ndim))
        and parsed.ranges == list(map(range, x.shape))
        and not parsed.is_separated
    ):
        return scatter(x, tuple(parsed.index_arrays), parsed.indexed_axes, updates)
    if updates.size == 0:
        return x
    if not indices:
        return x + updates.reshape(()) if adds else updates.reshape(())
    indices[0] = (
        _core.broadcast_to(indices[0], shape) if _is_array(indices[0]) else _core.full(indices[0], shape, np.int64)
    )
    return scatter(x, tuple(indices), range(x.ndim), updates)


class IndexUpdate:
    """The elements that `x.at[index]` selects. Each method but `get` returns an updated copy of x, in its dtype."""

    __slots__ = ("_array", "_index")

    def __init__(self, array: "Array", index: Any) -> None:
        self._array = array
        self._index = index

    def get(self) -> "Array":
        """Returns x[index]."""
        return get_item(self._array, self._index)

    def set(self, values: Operand) -> "Array":
        """Replaces the elements. Of the values for a repeated index, the last remains."""
        return _scatter(self._array, self._index, _convert_updates(values, self._array.dtype), adds=False)

    def add(self, values: Operand) -> "Array":
        """Adds `values`, once for each occurrence of an index, as numpy.add.at does."""
        return _scatter(self._array, self._index, _convert_updates(values, self._array.dtype), adds=True)

    def subtract(self, values: Operand) -> "Array":
        """Subtracts `values`, once for each occurrence of an index."""
        return self.add(-_convert_updates(values, self._array.dtype))

    def _combine(self, operation: Callable[..., Any], values: Operand) -> "Array":
        """Applies the k-th occurrences of all indices in pass k."""
        x = self._array
        if not _parse_index(x.shape, self._index).index_arrays:
            return self.set(operation(self.get(), values))
        positions = get_item(arange(x.size).reshape(x.shape), self._index)
        updates = _broadcast_updates(_core.upload(values), positions.shape).ravel()
        positions = positions.ravel()
        if positions.device == "trace":
            raise NotImplementedError("under jit, index arrays allow only the updates set, add and subtract")
        order = _core.argsort(positions, 0)
        occurrences = arange(order.size) - _core.searchsorted(positions[order], positions[order], False)
        flat = x.ravel()
        for occurrence in range(int(occurrences.max()) + 1 if order.size else 0):
            selected = order[occurrences == occurrence]
            flat = flat.at[positions[selected]].set(operation(flat[positions[selected]], updates[selected]))
        return flat.reshape(x.shape)

    def multiply(self, values: Operand) -> "Array":
        """Multiplies by `values`, once for each occurrence of an index."""
        return self._combine(_core.multiply, values)

    def divide(self, values: Operand) -> "Array":
        """Divides by `values`, once for each occurrence of an index."""
        return self._combine(_core.divide, values)

    def min(self, values: Operand) -> "Array":
        """Keeps the minimum of each element and its values."""
        return self._combine(_core.minimum, values)

    def max(self, values: Operand) -> "Array":
        """Keeps the maximum of each element and its values."""
        return self._combine(_core.maximum, values)


class Indexer:
    """The attribute `at` of an Array."""

    __slots__ = ("_array",)

    def __init__(self, array: "Array") -> None:
        self._array = array

    def __getitem__(self, index: Any) -> IndexUpdate:
        return IndexUpdate(self._array, index)


def _convert_indices(indices: Operand) -> Any:
    return _move_to_engine(_convert_item(indices))


@preserves_array
def take(a: Operand, indices: Operand, axis: int | None = None) -> Result:
    """Returns the elements at `indices` along `axis`, or of the flattened array. The indices' axes replace it."""
    return _core.take(ravel(a) if axis is None else a, _convert_indices(indices), axis or 0)


@preserves_array
def take_along_axis(arr: Operand, indices: Operand, axis: int | None = -1) -> Result:
    """Returns result[i, j] = arr[i, indices[i, j]] for an `axis` of 1, and likewise for others."""
    return _core.take_along_axis(ravel(arr) if axis is None else arr, _convert_indices(indices), axis or 0)


@preserves_array
def put_along_axis(arr: Operand, indices: Operand, values: Operand, axis: int) -> Result:
    """Returns a copy of `arr` in which `values` replace the elements that take_along_axis reads."""
    array = convert_operand(arr)
    axis = normalize_axis_index(axis, array.ndim)
    updates = (
        astype(values, array.dtype) if isinstance(values, _core.ArrayBase) else np.asarray(values, array.dtype)[()]
    )
    return _core.put_along_axis(array, _convert_indices(indices), updates, axis)


def _stack_starts(start_indices: Any) -> Any:
    if isinstance(start_indices, list | tuple) and any(isinstance(i, _core.ArrayBase) for i in start_indices):
        return _core.stack(tuple(start_indices), 0)
    return _convert_indices(start_indices)


@preserves_array
def dynamic_slice(operand: Operand, start_indices: Any, slice_sizes: Integers) -> Result:
    """Returns the block of shape `slice_sizes` at `start_indices`, which are clamped so that it lies inside."""
    return _core.dynamic_slice(operand, _stack_starts(start_indices), slice_sizes)


@preserves_array
def dynamic_update_slice(operand: Operand, update: Operand, start_indices: Any) -> Result:
    """Returns a copy of `operand` in which `update` replaces the block that dynamic_slice reads for its shape."""
    return _core.dynamic_update(operand, _stack_starts(start_indices), update)
