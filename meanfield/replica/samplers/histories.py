"""Running the methods that move a network's weights, and measuring them on the way."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from . import assumptions
from .adam import AdamRun
from .hmc import HamiltonianChain
from .instance import Instance, mean_square
from .metropolis import FlipChain, ShallowFlipChain
from .network import Network
from .overlaps import Matcher
from .plan import Plan

Fields = dict[str, Any]


def trace_steps(plan: Plan) -> np.ndarray:
    """Return the iterations that are measured: evenly spaced ones, and for ADAM more of the early ones."""
    early = np.geomspace(1, max(plan.steps // 2, 1), 50) if plan.method == "adam" else np.empty(0)
    return np.union1d(np.round(early), np.linspace(0, plan.steps, 41).round()).astype(int)


def sample_posterior(instance: Instance, plan: Plan, rng: np.random.Generator) -> Fields:
    """Run independent chains on the same data, and average over the second half of each."""
    design, warm_up, chains = instance.design, plan.steps // 2, []
    kind: Any = HamiltonianChain if plan.method == "hmc" else FlipChain if len(design.layers) > 1 else ShallowFlipChain
    for stream in rng.spawn(plan.chains):
        start = instance.teacher if plan.start == "teacher" else instance.draw_weights(stream)
        chains.append(kind(instance, start, warm_up, stream, **plan.options))
    history = _History(instance, instance.network, chains, trace_steps(plan))

    fields = _average(history.late) | _average([chain.statistics() for chain in chains]) | history.summary(plan, rng)
    for name in {"divergences", "gradients"} & set(fields):
        fields[name] *= plan.chains
    for name in ("test_error", "test_error_trace"):
        fields[name] = _bayes_share(fields[name]) if design.probit else fields[name] / 2
    for name in {"output_error", "two_chain_error", "drift"} & set(fields):
        fields[name] /= 2
    fields["mean_predictor_error"] = instance.mismatch(history.mean_outputs, instance.test_outputs)
    fields["teacher_train_error"] = instance.mismatch(instance.outputs, instance.labels)
    fields["least_acceptance"] = min(chain.statistics()["acceptance"] for chain in chains)
    if "mgf" in plan.keep:
        fields |= assumptions.generating_function(instance, chains[0].parameters, rng)
    if "hadamard" in plan.keep:
        fields |= _average([assumptions.hadamard_powers(history.matcher, chain.parameters) for chain in chains])
    return fields


def train(instance: Instance, plan: Plan, rng: np.random.Generator) -> Fields:
    """Run ADAM, and report its last iterate."""
    run = AdamRun(instance, plan.start == "teacher", rng, **plan.options)
    history = _History(instance, run.network, [run], trace_steps(plan))
    return history.late[-1] | history.summary(plan, rng)


class _History:
    """Takes some walkers through the measured iterations, and keeps their mean at each."""

    def __init__(self, instance: Instance, network: Network, walkers: Sequence[Any], marks: np.ndarray) -> None:
        self.instance, self.network, self.walkers, self.matcher = instance, network, walkers, Matcher(instance, network)
        self.records: list[Fields] = []
        late = np.count_nonzero(marks > marks[-1] // 2)
        self.mean_outputs = np.zeros_like(instance.test_outputs)
        for place, mark in enumerate(marks.tolist()):
            records, outputs = zip(*(self._measure(walker, mark) for walker in walkers), strict=True)
            self.records.append(_average(records))
            if len(walkers) > 1:
                self.records[-1]["two_chain_error"] = np.mean([mean_square(a - b) for a, b in pairwise(outputs)])
            if place >= len(marks) - late:
                self.mean_outputs += np.mean(outputs, axis=0) / late
        self.late = self.records[-late:]

    def summary(self, plan: Plan, rng: np.random.Generator) -> Fields:
        """Return the traces, the drift within the second half, the floors and any kept weights."""
        errors, last = [record["output_error"] for record in self.late], self.walkers[0].parameters
        half = max(len(errors) // 2, 1)
        fields = {"drift": np.mean(errors[-half:]) - np.mean(errors[:half]), **self.matcher.floors(last, rng)}
        for name, source in (("test_error",) * 2, ("train_error",) * 2, ("overlap", "Q_mean")):
            fields[f"{name}_trace"] = np.array([record[source] for record in self.records])
        if "weights" in plan.keep:
            teacher = self.instance.network.matrices(self.instance.teacher)
            for depth, pair in enumerate(zip(teacher, self.network.matrices(last), strict=True), 1):
                fields[f"teacher_{depth}"], fields[f"student_{depth}"] = pair
            if self.network.fixed_readouts is None:
                fields["student_readouts"] = self.network.readouts(last) * math.sqrt(plan.design.readout_power)
        return fields

    def _measure(self, walker: Any, mark: int) -> tuple[Fields, np.ndarray]:
        instance = self.instance
        walker.advance(mark - walker.iterations)
        parameters = walker.parameters
        outputs = [
            instance.device.get(self.network.outputs(parameters, x)) for x in (instance.inputs, instance.test_inputs)
        ]
        return instance.errors(*outputs) | self.matcher.overlaps(parameters), outputs[1]


def _average(records: Sequence[Fields]) -> Fields:
    return {name: sum(record[name] for record in records) / len(records) for name in records[0]}


def _bayes_share(share: np.ndarray) -> np.ndarray:
    """Turn the share that one draw misclassifies into that of the Bayes predictor, taking the outputs as Gaussian."""
    return np.arccos(np.sqrt(np.maximum(np.cos(np.pi * share), 0.0))) / np.pi
