"""Cross-entropies whose gradients stay accurate on probes that the model is sure of.

The error of the true class is its probability − 1, which rounds to 0 long before the other classes' errors do. The
density ignores the size of a gradient, so such a probe would count in full with the wrong allocation.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# exp(−50) leaves 16 decades of single precision for back-propagation.
_WIDEST_MARGIN = 50.0
Call = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
Watch = Callable[[Call, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
_LOG_SOFTMAX = (functional.log_softmax, torch.log_softmax, Tensor.log_softmax)


class ExactErrors(TorchFunctionMode):
    """Rewrite the logits of softmax and logistic losses, without changing the direction of any probe's gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.inside_models = True
        """Whether to rewrite `log_softmax` too, which a checkpointed block would recompute without us."""
        self._probes = self._terms = self._most_terms = 0
        self._watch: Watch | None = None

    @contextmanager
    def on(self, probes: int, watch: Watch | None = None) -> Iterator[None]:
        """Act on a pass over so many probes. `watch` gets each call as it was written, and the means to make it.

        A mode of its own would do the same, but each mode's calls would then go through the other.
        """
        self._probes, self._terms, self._watch = probes, 0, watch
        try:
            with self:
                yield
        finally:
            self._watch = None

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = func, args, kwargs or {}
        return self._watch(self._call, *call) if self._watch else self._call(*call)

    def _call(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not args or not isinstance(args[0], Tensor):
            return func(*args, **kwargs)
        if func is functional.cross_entropy:
            args = (self._softmax_logits(*args[:2]), *args[1:])
        elif func is functional.binary_cross_entropy_with_logits:
            return func(**self._logistic_arguments(*args, **kwargs))
        elif func in _LOG_SOFTMAX and self.inside_models:
            axis = args[1] if len(args) > 1 else kwargs.get("dim")
            if axis is not None:
                args = (_from_top(args[0], axis)[0], *args[1:])
        return func(*args, **kwargs)

    def _is_only_term(self) -> bool:
        """Count a term of the loss. Narrowing a margin rescales it, which would change its weight beside others."""
        self._terms += 1
        self._most_terms = max(self._most_terms, self._terms)
        return self._most_terms == 1

    def _softmax_logits(self, logits: Tensor, target: Tensor) -> Tensor:
        alone, axis = self._is_only_term(), min(logits.ndim - 1, 1)
        logits, top = _from_top(logits, axis)
        if not (alone and logits.ndim == 2 and logits.shape[:1] == target.shape == (self._probes,)):
            return logits
        runner_up = logits.detach().scatter(1, top, -torch.inf).amax(1, keepdim=True)
        lift = _excess_margin(runner_up) * (top == target[:, None])
        return logits + lift.expand_as(logits).scatter(1, top, 0.0)

    def _logistic_arguments(self, logits: Tensor, target: Tensor, **options: Any) -> dict[str, Any]:
        """Swap the two classes where the target is 1, since sigmoid − 0 does not round away."""
        alone = self._is_only_term()
        if logits.shape == target.shape and target.is_floating_point():
            if options.get("pos_weight") is not None:  # the same loss, in a form that is symmetric in the classes
                positive = options.pop("pos_weight") * target
                both = positive + (1 - target)
                target = positive / torch.where(both == 0, 1, both)
                options["weight"] = both if options.get("weight") is None else both * options["weight"]
            swapped = target > 0.5
            logits, target = torch.where(swapped, -logits, logits), torch.where(swapped, 1 - target, target)
            if alone and logits.numel() == self._probes:
                logits = logits + _excess_margin(logits.detach())
        return {"input": logits, "target": target, **options}


def _from_top(logits: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Measure logits from the largest and make that a constant 0, so that its error is minus the sum of the others."""
    largest, top = logits.max(axis, keepdim=True)
    return (logits - largest).scatter(axis, top, 0 * largest.detach()), top  # an infinite logit still gives NaN


def _excess_margin(wrong_logit: Tensor) -> Tensor:
    return (-_WIDEST_MARGIN - wrong_logit).clamp(min=0).nan_to_num(posinf=0.0)
