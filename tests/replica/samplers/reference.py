"""The network as its definition reads, in its own units and with none of the simulator's code."""

import numpy as np
from scipy.special import log_ndtr

from meanfield.replica.samplers.design import layer_sizes, make_design
from meanfield.replica.samplers.devices import Device
from meanfield.replica.samplers.instance import Instance


def instance_of(net, dim, samples, seed=0, device="cpu"):
    design = make_design(net, layer_sizes(net, dim))
    return Instance(design, samples, Device(device, design.dtype), np.random.default_rng(seed))


def input_variance(net):
    return 1.0 if net.input_spectrum is None else net.input_spectrum.mean()


def inputs_of(net, instance, test=False):
    """With a row for each sample."""
    return np.hstack(instance.test_inputs if test else instance.inputs).T.astype(float) * np.sqrt(input_variance(net))


def labels_of(net, instance):
    return instance.labels * (1.0 if net.channel == "sign" else np.sqrt(instance.design.error_unit))


def last_mean(net):
    variance = input_variance(net)
    for activation in net.activations:
        stretched = activation.stretched(np.sqrt(variance)) if variance != 1 else activation
        variance = stretched.mean_square
    return stretched.hermite(0)[0]


def outputs(net, matrices, readouts, inputs, mean):
    for matrix, activation in zip(matrices, net.activations, strict=True):
        inputs = activation(inputs @ matrix.T / np.sqrt(matrix.shape[1]))
    return (inputs - mean) @ readouts / np.sqrt(len(readouts))


def energy_function(net, instance):
    """Return −ln P(labels | weights), up to a constant, as a function of the flat weights."""
    inputs, labels, mean = inputs_of(net, instance), labels_of(net, instance), last_mean(net)
    readouts = instance.design.readouts * np.sqrt(instance.design.readout_power)

    def energy(parameters):
        values = outputs(net, instance.network.matrices(parameters), readouts, inputs, mean)
        if net.channel == "sign":
            return -log_ndtr(labels * values / np.sqrt(net.noise_variance)).sum()
        return np.sum((values - labels) ** 2) / (2 * net.noise_variance)

    return energy
