"""Probes and labels: tensors with probes first, alone or in tuples, lists and dicts."""

from collections import UserDict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from ..arguments import number_classes, without_torch


class Items(list[Any]):
    """A list with one item per probe, such as texts or sequences of unequal length."""


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Apply a function to everything that is not a tuple, a dict or a plain list."""
    if isinstance(tree, Mapping):
        return _map_values(lambda value: map_leaves(function, value), tree)
    if isinstance(tree, tuple) or type(tree) is list:
        parts = [map_leaves(function, value) for value in tree]
        return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """Return what `map_leaves` visits, in its order."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def copy_labels(labels: Any, dtype: torch.dtype) -> tuple[Any, int]:
    """Return the labels as tensors of their own, and the number of probes."""
    if not isinstance(labels, Mapping | torch.Tensor) and not _holds_tensors(labels):
        labels = np.asarray(labels)
        if labels.dtype.kind not in "fiub":
            raise TypeError(f"labels must be numbers that the loss can take, got {labels.dtype}")
        labels = labels.astype(np.int64) if labels.dtype.kind in "iu" else labels
    copy = map_leaves(lambda leaf: _copy_leaf(leaf, dtype), labels)
    counts = {len(leaf) for leaf in leaves(copy) if has_rows(leaf)}
    if len(counts) != 1 or min(counts) < 2:
        raise ValueError(f"labels must have one row for each of two or more probes, got lengths {sorted(counts)}")
    return copy, counts.pop()


def copy_probes(probes: Any, count: int, dtype: torch.dtype) -> Any:
    """Return the probes as tensors of their own, each checked to have `count` rows."""

    def mark_items(tree: Any) -> Any:
        if isinstance(tree, Mapping):
            return _map_values(mark_items, tree)
        if isinstance(tree, list) and len(tree) == count:
            return Items(_copy_leaf(item, dtype) for item in tree)
        return tree

    copy = map_leaves(lambda leaf: _copy_leaf(leaf, dtype), mark_items(probes))
    counts = {len(leaf) for leaf in leaves(copy) if has_rows(leaf)}
    if not counts and not isinstance(probes, list):
        raise TypeError(f"probes must be a tensor, or a tuple or dict of tensors; got {type(probes).__name__}")
    if counts != {count}:
        rows = min(counts - {count}, default=len(probes))
        raise ValueError(f"labels must have one entry per probe, got {count} labels for {rows} rows of probes")
    return copy


def take(tree: Any, rows: np.ndarray, device: torch.device) -> Any:
    """Return copies of some probes, which a model may overwrite."""

    def of_leaf(leaf: Any) -> Any:
        if isinstance(leaf, Items):
            items = (leaf[row] for row in rows)
            return Items(item.to(device, copy=True) if isinstance(item, torch.Tensor) else item for item in items)
        return leaf.index_select(0, torch.from_numpy(rows).to(leaf.device)).to(device) if has_rows(leaf) else leaf

    return map_leaves(of_leaf, tree)


def classes_of(labels: Any, classes: Any, count: int) -> np.ndarray:
    """Return each probe's class: as given, or from labels that are whole numbers or one-hot, or else all 0."""
    if classes is not None:
        numbered = number_classes("classes", classes)
        if len(numbered) != count:
            raise ValueError(f"classes must have one entry per probe, got {len(numbered)} for {count} probes")
        return numbered
    if isinstance(labels, torch.Tensor):
        rows = without_torch(labels).reshape(count, -1)
        if rows.shape[1] == 1 and np.isfinite(rows).all() and (rows == np.round(rows.astype(float))).all():
            return number_classes("labels", rows[:, 0])
        if np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all():
            return number_classes("labels", rows.argmax(axis=1))
    return np.zeros(count, np.intp)


def _map_values(function: Callable[[Any], Any], mapping: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Keep the class of a mapping such as a tokenizer's output, whose attributes a model may use."""
    mapped = mapping.copy() if isinstance(mapping, dict | UserDict) else {}
    for key, value in mapping.items():
        mapped[key] = function(value)
    return mapped


def _holds_tensors(labels: Any) -> bool:
    return isinstance(labels, tuple) and any(map(has_rows, leaves(labels)))


def has_rows(leaf: Any) -> bool:
    """Return whether a leaf has an entry for each probe, unlike a flag or a scalar."""
    return isinstance(leaf, Items) or (isinstance(leaf, torch.Tensor) and leaf.ndim > 0)


def _copy_leaf(leaf: Any, dtype: torch.dtype) -> Any:
    if isinstance(leaf, np.ndarray):
        return torch.from_numpy(leaf.copy()).to(dtype if leaf.dtype.kind == "f" else None)
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf
