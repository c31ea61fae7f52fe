"""The inputs and back-propagated errors of linear maps, from one pass over a batch of probes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .batches import leaves
from .confident import Call
from .separation import Separation
from .subject import Subject

_READING_VALUES = (Tensor.__bool__, Tensor.__int__, Tensor.__float__, Tensor.item, Tensor.tolist, Tensor.numpy)


class LinearPass(NamedTuple):
    """What one pass shows. Unless it is `separate`, the caller must check whose gradient each row is."""

    factors: dict[str, tuple[Tensor, Tensor]]
    """Inputs and errors by parameter, indexed [row, position, feature]. A gradient sums their outer products."""
    others: set[str]
    """The parameters that have some other use, and so a gradient that the factors do not give."""
    read_values: bool
    """Whether Python looked at a tensor's values, as it does to branch on them."""
    separate: bool
    """Whether the calls themselves prove that row i belongs to probe i alone."""


def linear_pass(subject: Subject, parameters: Mapping[str, Tensor], rows: np.ndarray) -> LinearPass:
    """Run the probes through the model and back, without forming a gradient of any parameter."""
    inputs, labels = subject.batch(rows)
    separation = Separation(leaves((inputs, labels)), len(rows))
    watch = _LinearCalls(parameters, len(rows), separation)
    loss = subject.total_loss(inputs, labels, len(rows), watch=watch)
    reached = _leaves(loss)
    # A hook on a parameter may change its gradient.
    others = {name for name, parameter in parameters.items() if parameter in reached or parameter._backward_hooks}
    uses: dict[str, list[tuple[Tensor, Tensor]]] = {}
    if watch.calls and loss.requires_grad:
        errors = torch.autograd.grad(loss, [output for _, output in watch.calls], allow_unused=True)
        for (seen, _), error in zip(watch.calls, errors, strict=True):
            for name in seen.keys() - others if error is not None else ():
                uses.setdefault(name, []).append((seen[name], error.reshape(*seen[name].shape[:2], -1)))
    factors = {name: _join_positions(pairs) for name, pairs in uses.items()}
    return LinearPass(factors, others, watch.read_values, separation.proves(loss))


class _LinearCalls:
    """Keeps the input and output of each linear map of the chosen parameters.

    Those calls get detached parameters, so autograd reaches a parameter only if it has some other use too.
    """

    def __init__(self, parameters: Mapping[str, Tensor], rows: int, separation: Separation) -> None:
        self._names = {id(parameter): name for name, parameter in parameters.items()}
        self._rows, self._separation = rows, separation
        self.calls: list[tuple[dict[str, Tensor], Tensor]] = []
        self.read_values = False

    def __call__(self, call: Call, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.read_values |= func in _READING_VALUES
        output = call(self._linear if func is functional.linear and torch.is_grad_enabled() else func, args, kwargs)
        self._separation.note(func, args, kwargs, output)
        return output

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        ours = id(weight) in self._names or id(bias) in self._names
        vectors = input.shape[:-1].numel() if ours else 0
        if vectors == 0 or vectors % self._rows or weight.ndim != 2 or weight.is_complex():
            return functional.linear(input, weight, bias)
        shape, seen = (self._rows, vectors // self._rows), {}
        if id(weight) in self._names:
            seen[self._names[id(weight)]] = input.detach().reshape(*shape, -1).clone()
            weight = weight.detach()
        if bias is not None and id(bias) in self._names and bias.numel() == len(weight):
            seen[self._names[id(bias)]] = input.new_ones(*shape, 1)
            bias = bias.detach()
        output = functional.linear(input, weight, bias)
        output = output if output.requires_grad else output.detach().requires_grad_()
        self.calls.append((seen, output))
        return output.clone()  # an in-place activation must not reach the tensor that we differentiate by


def _join_positions(pairs: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    if len(pairs) == 1:
        return pairs[0]
    return torch.cat([inputs for inputs, _ in pairs], dim=1), torch.cat([errors for _, errors in pairs], dim=1)


def _leaves(loss: Tensor) -> set[Tensor]:
    """Return the tensors that a backward pass from the loss would reach."""
    seen, nodes = set(), [loss.grad_fn]
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}
