"""Running a model in evaluation mode, and leaving no trace of it."""

import random
import sys
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import CheckpointFunction

from .subject import Subject

_CONTAINERS = frozenset({list, dict, set})
_PLAIN = _CONTAINERS | {OrderedDict, bool, int, type(None)}  # most attributes; isinstance is slow to rule them out


@contextmanager
def differentiating(subject: Subject, layers: Collection[str]) -> Iterator[None]:
    """Within the block only these layers' parameters require gradients, so that the others keep no activations."""
    chosen = set(subject.parameters(layers).values())
    with ExitStack() as stack:
        for parameter in subject.held.values():
            if parameter.requires_grad != (parameter in chosen):
                stack.callback(parameter.requires_grad_, parameter.requires_grad)
                parameter.requires_grad_(parameter in chosen)
        yield


@contextmanager
def borrowed(subject: Subject, layers: Collection[str]) -> Iterator[None]:
    """Within the block the model is in evaluation mode, and can be differentiated by these layers."""
    modules = [*subject.model.modules(), *(subject.loss.modules() if isinstance(subject.loss, nn.Module) else ())]
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        subject.held = dict(subject.model.named_parameters())
        stack.callback(subject.held.clear)
        devices = {parameter.device for parameter in subject.held.values()}
        _keep_random_states(stack, devices)
        for kind in {device.type for device in devices}:
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.backends.cudnn.enabled and any(isinstance(module, nn.RNNBase) for module in modules):
            stack.callback(setattr, torch.backends.cudnn, "enabled", True)
            torch.backends.cudnn.enabled = False  # its recurrent layers have no backward pass in evaluation mode
        if "torch._dynamo" in sys.modules:  # a compiled model would be compiled again for each way we call it
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # A reentrant checkpoint hides its parameters from autograd.grad, so run its block plainly.
        stack.enter_context(patch.object(CheckpointFunction, "apply", lambda block, _, *inputs: block(*inputs)))
        stack.enter_context(differentiating(subject, layers))
        for module in modules:
            _keep_module(stack, module)
        yield


def _keep_random_states(stack: ExitStack, devices: set[torch.device]) -> None:
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    for device in devices:
        if device.type != "cpu":
            backend = torch.get_device_module(device)
            stack.callback(backend.set_rng_state, backend.get_rng_state(device), device)


def _keep_module(stack: ExitStack, module: nn.Module) -> None:
    """Let the module work on copies. Writing old values back instead would invalidate a pending backward pass."""
    attributes = vars(module)
    containers = [value for value in attributes.values() if type(value) in _CONTAINERS]
    stack.callback(_restore, [(container, container.copy()) for container in (attributes, *containers)])
    for name, value in attributes.items():
        if type(value) in _PLAIN:
            continue
        if isinstance(value, torch.Generator):
            stack.callback(value.set_state, value.get_state())
        elif isinstance(value, torch.Tensor) and not value.requires_grad:
            attributes[name] = value.clone()
    for name, buffer in module._buffers.items():
        if buffer is not None:
            stack.callback(module._buffers.__setitem__, name, buffer)
            module._buffers[name] = buffer.clone()
    if isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.max_norm is not None:  # rescales its own rows
        stack.callback(setattr, module.weight, "data", module.weight.data)
        module.weight.data = module.weight.data.clone()
    # Not eval(), which some modules override to change their weights.
    if "training" in attributes:
        attributes["training"] = False
    elif hasattr(module, "training"):  # TorchScript
        stack.callback(setattr, module, "training", module.training)
        module.training = False


def _restore(saved: list[tuple[Any, Any]]) -> None:
    for container, contents in saved:
        if type(container) is list:
            container[:] = contents
        else:
            container.clear()
            container.update(contents)
