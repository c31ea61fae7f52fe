"""Activations, the energy and its gradient, on NumPy and torch."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import meanfield as mf
from meanfield.replica import MLP, simulate
from meanfield.replica.samplers import units
from meanfield.replica.samplers.design import layer_sizes, make_design
from meanfield.replica.samplers.devices import Device
from meanfield.replica.samplers.network import Network

from .reference import energy_function, instance_of

x = sympy.Symbol("x")
FORMS = [
    ("relu", units.Ramp),
    (abs, units.Ramp),
    ("h23", units.Cubic),
    (x**2, units.Cubic),
    (mf.Activation("tanh2").nonlinear_part().normalized(), units.Tanh),
    ("elu", units.Table),
    ("gelu", units.Table),
    (sympy.sin(3 * x), units.Table),
    (lambda u: np.clip(u, -0.31, -0.30) + np.sign(u - 0.7), units.Table),
]
networks = st.builds(
    lambda layers, **settings: MLP(*map(list, zip(*layers, strict=True)), **settings),
    st.lists(
        st.tuples(st.sampled_from(["relu", "tanh2", "h23", "elu", "silu"]), st.sampled_from([0.5, 1.0, 1.5])),
        min_size=1,
        max_size=3,
    ),
    noise_variance=st.just(0.3),
    readouts=st.sampled_from(["ones", "four_point", "gaussian", mf.Atoms([0, 3.0])]),
    channel=st.sampled_from(["gaussian", "sign"]),
    input_spectrum=st.sampled_from([None, [0.5], [0.1, 1, 2]]),
)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-10)])
@pytest.mark.parametrize(("function", "form"), FORMS)
def test_units_follow_the_activation(function, form, dtype, tolerance):
    activation = mf.Activation(function)
    unit = units.make_unit(activation, activation.kinks, dtype, (1.0, 2.0))
    u = np.r_[np.random.default_rng(0).uniform(-6, 6, 3000), activation.kinks - 1e-4, activation.kinks + 1e-4]
    u = u.astype(dtype)
    values, slopes = units.apply(np, unit, u.copy())
    assert isinstance(unit, form) and values.dtype == dtype
    assert_allclose(values, activation(u), rtol=tolerance, atol=5 * tolerance)
    smooth = np.abs(u[:, None] - activation.kinks).min(axis=1, initial=1) > 1e-5
    differences = (activation(u.astype(float) + 1e-6) - activation(u.astype(float) - 1e-6)) / 2e-6
    assert_allclose(slopes[smooth], differences[smooth], rtol=1e-4, atol=1e-4)


def test_a_table_is_safe_far_outside():
    unit = units.make_unit(mf.Activation("elu"), np.zeros(1), np.float32)
    values = units.apply(np, unit, np.float32([100, -100, np.nan, np.inf, -np.inf]))[0]
    assert_allclose(values[:2], [100, -1], rtol=1e-5)
    assert not np.isfinite(values[2:]).any()


@settings(max_examples=25)
@given(networks, st.integers(0, 1000))
def test_energy_and_gradient_match_the_definition(net, seed):
    instance, rng = instance_of(net, 4, 30, seed), np.random.default_rng(seed)
    point, direction = instance.teacher + 0.1 * instance.draw_weights(rng), instance.draw_weights(rng)
    energy, gradient = instance.network.energy_and_gradient(point, instance.batch, instance.design.noise)
    plain = energy_function(net, instance)
    assert_allclose(energy, plain(point), rtol=1e-4, atol=1e-4)
    slope = (plain(point + 1e-7 * direction) - plain(point - 1e-7 * direction)) / 2e-7
    assert_allclose(gradient @ direction, slope, atol=1e-4 * (1 + np.linalg.norm(gradient)))


def test_little_noise_gets_double_precision_across_blocks():
    net = MLP(["tanh2", "gelu"], [1, 0.5], 1e-9, "four_point")
    instance = instance_of(net, 8, 9000)
    energy = instance.network.energy_and_gradient(instance.teacher, instance.batch, instance.design.noise)[0]
    assert len(instance.batch) > 1
    assert_allclose(energy, energy_function(net, instance)(instance.teacher), rtol=1e-7)
    assert_allclose(energy, 9000 / 2, rtol=0.05)


def test_layout_keeps_the_laws():
    net = MLP("relu", 0.29, 0.1, mf.Atoms([-1, 2], [0.25, 0.75]), input_spectrum=[4, 0, 0, 2])
    assert layer_sizes(net, 100) == (100, 29)
    design = make_design(net, (8, 4))
    assert_allclose(design.readouts * np.sqrt(design.readout_power), [-1, 2, 2, 2])
    assert_allclose(design.spectrum * 1.5, [0, 0, 0, 0, 2, 2, 4, 4])
    gaussian = make_design(MLP("relu", 1, 0.1, "gaussian"), (7, 7))
    assert_array_equal(gaussian.readouts, -gaussian.readouts[::-1])
    assert_allclose(np.mean(gaussian.readouts**2), 1)
    assert_array_equal(gaussian.classes, [3, 2, 1, 0, 1, 2, 3])


@settings(max_examples=15)
@given(networks, st.integers(0, 1000))
def test_torch_gives_the_same_gradient(net, seed):
    pytest.importorskip("torch")
    found = []
    for device in ("cpu", "torch"):
        instance = instance_of(net, 4, 30, seed, device)
        point = instance.device.put_double(0.9 * instance.teacher)
        energy, gradient = instance.network.energy_and_gradient(point, instance.batch, instance.design.noise)
        found.append(np.r_[float(energy), instance.device.get(gradient)])
    assert_allclose(*found, atol=1e-4 * (1 + np.abs(found[0]).max()))


def test_no_array_of_the_gradient_stays_on_the_host():
    """torch's "meta" device computes nothing, but like a GPU it refuses to mix with the host's arrays."""
    pytest.importorskip("torch")
    net, device = MLP(["elu", "tanh", "relu"], [1, 1, 1], 0.1, channel="sign"), Device("torch", np.float32)
    device.place = "meta"
    network = Network(make_design(net, layer_sizes(net, 4)), device)
    batch = [(device.put(np.ones((4, 5))), device.put(np.ones(5)))]
    energy, gradient = network.energy_and_gradient(device.put_double(np.ones(48)), batch, 0.1)
    assert energy.is_meta and gradient.is_meta and callable(device.xp.cuda.mem_get_info)


@pytest.mark.parametrize("method", ["hmc", "adam", "gamp_rie", "kernel", "random_features"])
def test_torch_runs_every_method_alike(method):
    pytest.importorskip("torch")
    net, steps = MLP(x * sympy.erf(x) + x, 0.5, 0.1), {"hmc": 4, "adam": 30}.get(method)
    first, second = (simulate(net, 1.5, 8, method, runs=1, steps=steps, device=at, rng=0) for at in ("cpu", "torch"))
    assert_allclose(first.test_error, second.test_error, rtol=2e-3)
