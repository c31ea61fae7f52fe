import copy
import json
import pickle
import random
import sys

import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal

import meanfield as mf

from .reference import assert_readout, fields_of, plain_readout

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

from .models import CLASSES, MODELS, PROBES, WIDTH, Net, dense, head, mlp, vectors  # noqa: E402

LABELS = torch.tensor([0, 1, 2, 2, 1, 0, 0, 0, 1, 2, 0, 1])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def cross_entropy(outputs, labels):
    return F.cross_entropy(getattr(outputs, "logits", outputs), labels)


def call(model, probes, rows=slice(None)):
    if isinstance(probes, dict):
        return model(**{key: value[rows] if torch.is_tensor(value) else value for key, value in probes.items()})
    return model(probes[rows].clone() if torch.is_tensor(probes) else probes[rows])


def backward_loop(model, loss, probes, labels, layers, classes=LABELS):
    """The readouts from one ordinary backward pass per probe."""
    model.eval()
    named, rows = dict(model.named_parameters(remove_duplicate=False)), {layer: [] for layer in layers}
    modules = dict(model.named_modules(remove_duplicate=False))
    for i in range(len(labels)):
        model.zero_grad()
        loss(call(model, probes, slice(i, i + 1)), labels[i : i + 1]).sum().backward()
        for layer in layers:
            own = [named[layer]] if layer in named else modules[layer].parameters()
            parts = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in own if p.requires_grad]
            rows[layer].append(torch.cat([part.flatten() for part in parts]).double().numpy())
    return {layer: plain_readout(rows[layer], classes) for layer in layers}


def assert_matches(found, expected):
    assert list(found) == list(expected)
    for layer in found:
        assert_readout(found[layer], expected[layer], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_equals_a_loop_of_backward_passes(name):
    model, probes = MODELS[name]()
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS)
    records = monitor.record(), monitor.record()
    in_small_batches = mf.pressure.Monitor(model, nn.CrossEntropyLoss(), probes, LABELS, batch_size=5).record()
    expected = backward_loop(model, cross_entropy, probes, LABELS, monitor.layers)
    for found in (*records, in_small_batches):
        assert_matches(found, expected)


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("mlp", ["", "0.weight", "6.bias"]),
        ("attention", ["head"]),
        ("attention", ["encoder", "encoder.layers.0.self_attn", "encoder.layers.0.self_attn.out_proj"]),
        ("tied", ["", "b.weight", "b.bias"]),
        ("registered twice", ["2"]),
        ("reentrant checkpoint", ["b"]),
        ("called twice", [""]),
    ],
)
def test_chosen_layers(name, layers):
    model, probes = MODELS[name]()
    found = mf.pressure.Monitor(model, cross_entropy, probes, LABELS, layers).record()
    assert_matches(found, backward_loop(model, cross_entropy, probes, LABELS, layers))


@pytest.mark.parametrize("name", MODELS)
def test_default_layers_cover_the_trainable_parameters(name):
    model, probes = MODELS[name]()
    named = dict(model.named_parameters())
    covered = set()
    for layer in mf.pressure.Monitor(model, cross_entropy, probes, LABELS).layers:
        covered |= {named[layer]} if layer in named else set(model.get_submodule(layer).parameters())
    assert {id(p) for p in covered if p.requires_grad} == {id(p) for p in named.values() if p.requires_grad}


@pytest.mark.parametrize(
    ("name", "layers", "unused"),
    [
        ("mlp", None, ("one_by_one", "vectorized")),
        ("in place on a view", None, ("one_by_one", "vectorized")),
        ("convolution", "5", ("one_by_one", "vectorized")),
        ("attention", "head", ("one_by_one", "vectorized")),
        ("convolution", None, ("one_by_one",)),
        ("tied", None, ("one_by_one",)),
    ],
)
def test_fast_methods_are_used(name, layers, unused, monkeypatch):
    for method in unused:
        monkeypatch.setattr(f"meanfield.pressure.pytorch.general.{method}", None)
    model, probes = MODELS[name]()
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS, layers)
    assert all(monitor.record()[monitor.layers[-1]].total > 0 for _ in range(3))


def test_linear_layers_on_sequences_are_read_in_batches():
    model, probes = MODELS["padded sequence"]()
    monitor, passes = mf.pressure.Monitor(model, cross_entropy, probes, LABELS, ["a", "b"]), []
    monitor.record()
    model.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0])))
    monitor.record()
    assert sorted(passes) == [1, 1, PROBES]


@pytest.mark.parametrize("name", ["called twice", "padded sequence"])
def test_mixing_that_starts_later_is_noticed(name):
    model, probes = MODELS[name]()
    run, model.gate = model.run, 0.0
    model.run = lambda m, x: run(m, x + m.gate * x.mean(0))
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS)
    monitor.record()
    model.gate = 0.01
    assert_matches(monitor.record(), backward_loop(model, cross_entropy, probes, LABELS, monitor.layers))


@pytest.mark.parametrize(
    "build",
    [
        mlp,
        lambda: dense(lambda m, x: m.head((h := F.gelu(m.a(x.view(-1, WIDTH)))) + 0.5 * m.b(h).sigmoid() * h)),
        MODELS["convolution"],
        MODELS["attention block"],
    ],
)
def test_later_records_take_one_pass(build):
    model, probes = build()
    calls = []

    def loss(outputs, labels):
        calls.append(1)
        return cross_entropy(outputs, labels)

    if build is MODELS["convolution"]:
        model[5] = nn.Sequential(nn.Unflatten(1, (48, 1)), nn.Conv1d(48, 8, 1), nn.Flatten(), head(8))
    monitor = mf.pressure.Monitor(model, loss, probes, LABELS)
    monitor.record()
    next(model.parameters()).data *= 1.5
    calls.clear()
    found = monitor.record()
    assert len(calls) == 1
    assert_matches(found, backward_loop(model, loss, probes, LABELS, found))


class MixedBackward(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, error):
        return error + error.mean(0)


@pytest.mark.parametrize(
    "change",
    [
        lambda m, h: h + h.mean(0),
        lambda m, h: h.flip(0),
        lambda m, h: h.softmax(0),
        lambda m, h: h * len(h),
        lambda m, h: h + m.a.weight[0],
        lambda m, h: m.a(h),
        lambda m, h: m.b(h),
        lambda m, h: h.reshape(WIDTH, -1).T.relu(),
        lambda m, h: F.layer_norm(h, h.shape),
        lambda m, h: F.batch_norm(h[:, :, None] * torch.arange(2.0), None, None, training=True)[..., 1],
        lambda m, h: MixedBackward.apply(h),
        lambda m, h: h if h.register_hook(lambda error: error + error.mean(0)) else None,
    ],
)
def test_model_that_changes_after_its_rows_were_proven_apart(change):
    model, probes = dense(lambda m, x: m.head(m.a(x).tanh()))
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS)
    monitor.record(), monitor.record()
    model.run = lambda m, x: m.head(change(m, m.a(x).tanh()))
    records = monitor.record(), monitor.record()
    for found in records:
        assert_matches(found, backward_loop(model, cross_entropy, probes, LABELS, found))


def test_model_that_can_no_longer_be_vectorized():
    model, probes = MODELS["attention block"]()
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS)
    monitor.record(), monitor.record()
    model.head.weight.register_hook(torch.tril)
    assert_matches(monitor.record(), backward_loop(model, cross_entropy, probes, LABELS, monitor.layers))


def train(name, monitored):
    torch.manual_seed(1), random.seed(1), np.random.seed(1)  # noqa: NPY002
    model, probes = MODELS[name]()
    list(model.modules())[-1].eval()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    record = mf.pressure.Monitor(model, cross_entropy, probes, LABELS).record if monitored else lambda: None
    for _ in range(2):
        record()
        loss = cross_entropy(call(model, probes, slice(0, 3)), LABELS[:3])
        record()
        loss.backward()
        record()
        optimizer.step()
    tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters() if p.grad is not None)]
    return (
        [tensor.numpy().tobytes() for tensor in (*tensors, torch.get_rng_state())],
        [module.training for module in model.modules()],
        [parameter.requires_grad for parameter in model.parameters()],
        (random.random(), np.random.rand()),  # noqa: NPY002
        name == "stateful" and (model.calls, model.seen, model.generator.get_state().tolist()),
    )


@pytest.mark.parametrize("name", ["mlp", "convolution", "attention", "registered twice", "frozen", "stateful"])
def test_training_is_bit_identical(name):
    assert train(name, monitored=True) == train(name, monitored=False)


def test_model_is_restored_after_an_error():
    model, probes = mlp()
    buffer = model[2].running_mean
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS + 5, "6")
    with pytest.raises(IndexError, match="out of bounds"):
        monitor.record()
    assert all(module.training for module in model.modules()) and model[2].running_mean is buffer
    assert all(parameter.requires_grad and parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_surrounding_context_does_not_matter(context):
    model, probes = MODELS["convolution"]()
    with context():
        found = mf.pressure.Monitor(model, cross_entropy, probes.clone(), LABELS.clone()).record()
    assert_matches(found, backward_loop(model, cross_entropy, probes, LABELS, found))


def test_probes_and_coordinates_stay_fixed():
    model, probes = mlp()
    monitor = mf.pressure.Monitor(model, cross_entropy, probes, LABELS)
    before = monitor.record()
    probes.zero_()
    model[0].requires_grad_(False)
    model.load_state_dict(copy.deepcopy(model.state_dict()), assign=True)
    assert_matches(monitor.record(), {layer: fields_of(density) for layer, density in before.items()})
    assert not model[0].weight.requires_grad


def test_forms_of_input_and_wrappers():
    model, probes = mlp()
    expected = backward_loop(model, cross_entropy, probes, LABELS, [""])
    pair = Net(lambda m, batch: m.inner(batch[0] + batch[1]), inner=model)
    for wrapped, given in [
        (model, probes.double().numpy()),
        (model, (probes,)),
        (model, [probes]),
        (pair, (probes, 0 * probes)),
        (Net(lambda m, batch: m.inner(batch["features"]), inner=model), {"features": probes}),
        (nn.DataParallel(model), probes),
    ]:
        assert_matches(mf.pressure.Monitor(wrapped, cross_entropy, given, LABELS.tolist(), "").record(), expected)


@pytest.mark.parametrize(
    ("loss", "labels", "classes"),
    [
        (nn.CrossEntropyLoss(torch.tensor([1.0, 5.0, 0.2]), label_smoothing=0.1), LABELS, LABELS),
        (nn.CrossEntropyLoss(reduction="none"), LABELS, LABELS),
        (nn.CrossEntropyLoss(ignore_index=2, reduction="sum"), LABELS, LABELS),
        (nn.CrossEntropyLoss(), F.one_hot(LABELS).float(), LABELS),
        (nn.BCEWithLogitsLoss(), F.one_hot(LABELS).float(), LABELS),
        (nn.BCEWithLogitsLoss(torch.arange(1.0, 4), pos_weight=torch.arange(3.0)), F.one_hot(LABELS) * 1.0, LABELS),
        (nn.BCEWithLogitsLoss(pos_weight=torch.arange(1.0, 4)), F.one_hot(LABELS) * 0.7 + 0.1, 0 * LABELS),
        (nn.MSELoss(), torch.linspace(0, 1, PROBES * CLASSES).reshape(PROBES, CLASSES), 0 * LABELS),
    ],
)
def test_losses_and_their_classes(loss, labels, classes):
    model, probes = mlp()
    found = mf.pressure.Monitor(model, loss, probes, labels).record()
    assert_matches(found, backward_loop(model, loss, probes, labels, found, classes))


def test_loss_with_a_weight_penalty():
    model, probes = mlp()

    def loss(outputs, labels):
        return F.cross_entropy(outputs, labels) + 0.1 * model[0].weight.sum()

    found = mf.pressure.Monitor(model, loss, probes, LABELS).record()
    assert_matches(found, backward_loop(model, loss, probes, LABELS, found))


def test_labels_for_each_token():
    def loss(outputs, labels):
        return F.cross_entropy(outputs.flatten(0, 1), labels.flatten())

    model, probes, labels = head(), vectors(4), torch.randint(CLASSES, (PROBES, 4))
    found = mf.pressure.Monitor(model, loss, probes, labels, classes=LABELS).record()
    assert_matches(found, backward_loop(model, loss, probes, labels, found))


@pytest.mark.parametrize("batch_size", [1, 256])
def test_model_that_squeezes_away_a_batch_of_one(batch_size):
    layers = nn.Sequential(nn.Linear(WIDTH, 4), nn.LayerNorm(4), nn.Linear(4, 1))
    probes, labels, loss = vectors(), (LABELS > 0).float(), nn.BCEWithLogitsLoss()
    model = Net(lambda m, x: m.layers(x).squeeze(), layers=layers)
    found = mf.pressure.Monitor(model, loss, probes, labels, batch_size=batch_size).record()
    model.run = lambda m, x: m.layers(x)[:, 0]
    assert_matches(found, backward_loop(model, loss, probes, labels, found, labels))


@pytest.mark.parametrize("batch_size", [1, 256])
@pytest.mark.parametrize("factored", [True, False])
@pytest.mark.parametrize(
    ("loss", "margin"),
    [(F.cross_entropy, 30), (F.cross_entropy, 500), (lambda z, y: F.nll_loss(F.log_softmax(z, dim=1), y), 30)],
)
def test_confident_probes(loss, margin, factored, batch_size):
    probes = torch.cat([torch.randint(-8, 8, (PROBES, 3)) / 8 + margin * F.one_hot(LABELS), vectors()[:, :3]], dim=1)
    probes[0, 1] = 2 * margin  # confidently wrong
    model = Net(lambda m, x: m.head(x) if factored else x @ m.head.weight.T, head=nn.Linear(WIDTH, 3, bias=False))
    model.head.weight.data = torch.eye(3, WIDTH)
    errors = probes[:, :3].double().softmax(1) * (1 - F.one_hot(LABELS))
    errors -= F.one_hot(LABELS) * errors.sum(1, keepdim=True)
    expected = plain_readout((errors[:, :, None] * probes[:, None]).flatten(1), LABELS)
    found = mf.pressure.Monitor(model, loss, probes, LABELS, batch_size=batch_size).record()
    assert_matches(found, {"head": expected})


@pytest.mark.parametrize("pos_weight", [None, torch.tensor(3.0)])
def test_confident_logistic_probes(pos_weight):
    model, probes, labels = nn.Linear(WIDTH, 1, bias=False), vectors(), (LABELS > 0).float()[:, None]
    model.weight.data = 200 * torch.eye(1, WIDTH)
    probes[:, :1] = 2 * labels - 1
    found = mf.pressure.Monitor(model, nn.BCEWithLogitsLoss(pos_weight=pos_weight), probes, labels).record()
    assert_matches(found, {"": plain_readout((1 - 2 * labels) * probes, labels[:, 0])})


def test_two_confident_terms_keep_their_weights():
    def loss(logits, labels):
        return F.cross_entropy(logits[:, :3], labels) + F.cross_entropy(logits[:, 3:], labels)

    model, own = nn.Linear(WIDTH, WIDTH, bias=False).double(), F.one_hot(LABELS).repeat(1, 2)
    model.weight.data, probes = torch.eye(WIDTH).double(), (vectors() + 60 * own).double()
    errors = (probes.view(-1, 3).softmax(1) * (1 - own.view(-1, 3))).view(PROBES, 2, 3)
    errors = (errors - own.view(PROBES, 2, 3) * errors.sum(2, keepdim=True)).flatten(1)
    expected = plain_readout((errors[:, :, None] * probes[:, None]).flatten(1), LABELS)
    assert_matches(mf.pressure.Monitor(model, loss, probes, LABELS).record(), {"": expected})


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_precisions(dtype):
    model, probes = mlp()
    expected = backward_loop(model.double(), cross_entropy, probes.double(), LABELS, ["6"])["6"]
    found = mf.pressure.Monitor(model.to(dtype), cross_entropy, probes.to(dtype), LABELS, "6").record()["6"]
    assert found.total == pytest.approx(expected["total"], rel=20 * torch.finfo(dtype).eps + 1e-13)


def test_layer_without_gradient_says_so():
    model, probes = dense(lambda m, x: m.head(m.a(x)))
    nn.init.zeros_(model.head.weight)
    found = mf.pressure.Monitor(model, cross_entropy, probes, LABELS).record()
    assert [found[layer].dropped for layer in found] == [PROBES, PROBES, 0]
    assert "no probe has a gradient" in repr(found["a"])


def test_history():
    model, probes = mlp()
    monitor = mf.pressure.Monitor(model, F.cross_entropy, probes, LABELS)
    with pytest.raises(ValueError, match="record"):
        _ = monitor.history
    first = monitor.record()
    model[6].weight.data *= 3
    second = monitor.record(2.5)
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.record()
    history = monitor.history
    assert_array_equal(history.times, [0, 2.5, 3.5])
    assert_array_equal(history["4"].within, [first["4"].within, second["4"].within, second["4"].within])
    for result, layers in [(history, ["0", "4", "6"]), (history["4"], ["4"])]:
        assert len(result.plot().lines) == len(layers)
        result.save("history.nc"), result.save("history.csv")
        saved = xarray.load_dataset("history.nc")
        assert saved["layers"].values.tolist() == layers
        assert_array_equal(saved["coherence"].sel(layers="4"), history.coherence[:, 1])
        assert json.loads(saved.attrs["meanfield"])["model"]["coordinates"]["4"] == 56
    with pytest.raises(ValueError, match="'0', '4', '6'"):
        history["5"]


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"layers": ["nose"]}, ValueError, "'a', 'b', 'head'.*'nose'"),
        ({"layers": ["a"]}, ValueError, "'a' is frozen"),
        ({"layers": []}, ValueError, "one or more"),
        ({"layers": 3}, TypeError, "layers"),
        ({"labels": LABELS[:-1]}, ValueError, "11 labels for 12"),
        ({"labels": list("abcabcabcabc")}, TypeError, "labels must be numbers"),
        ({"labels": LABELS[:1], "probes": torch.ones(1, WIDTH)}, ValueError, "two or more"),
        ({"classes": [0, 1]}, ValueError, "classes"),
        ({"probes": iter([])}, TypeError, "probes"),
        ({"torch_model": len}, TypeError, "torch_model"),
        ({"torch_model": nn.ReLU()}, ValueError, "no trainable"),
        ({"torch_model": nn.LazyLinear(3)}, ValueError, "lazy"),
        ({"torch_model": nn.BatchNorm1d(WIDTH, track_running_stats=False)}, ValueError, "each probe alone"),
        ({"loss": nn.CrossEntropyLoss}, TypeError, "loss"),
        ({"loss": lambda outputs, labels: 1.0}, TypeError, "tensor"),
        ({"loss": lambda outputs, labels: outputs.detach()}, ValueError, "detached"),
        ({"batch_size": 0}, ValueError, "batch_size"),
    ],
)
def test_bad_arguments(change, error, cause):
    model, probes = MODELS["frozen"]()
    arguments = {"torch_model": model, "loss": cross_entropy, "probes": probes, "labels": LABELS, **change}
    with pytest.raises(error, match=cause):
        mf.pressure.Monitor(**arguments).record()


@pytest.mark.parametrize("name", ["one layer", "convolution", "recurrent"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_gradients_raise(name, value):
    model, probes = MODELS[name]()
    probes[7] = value
    with pytest.raises(ValueError, match=r"must be finite.*probe 7"):
        mf.pressure.Monitor(model, cross_entropy, probes, LABELS).record()


def test_without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="Monitor needs PyTorch"):
        mf.pressure.Monitor(None, None, None, None)


def test_density_takes_tensors():
    gradients = torch.randn(PROBES, 3, 4, requires_grad=True)
    assert_readout(mf.pressure.density(gradients, LABELS), plain_readout(gradients.detach().flatten(1), LABELS))
