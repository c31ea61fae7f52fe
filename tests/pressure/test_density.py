import json
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas
import pytest
import xarray
from hypothesis import assume, given
from hypothesis import strategies as st

import meanfield as mf

from .reference import assert_readout, fields_of, plain_readout

density = mf.pressure.density
ROWS, LABELS = np.array([[1, 0, 0, 0], [1, -1, 0, 0], [0, 0, 2, 2], [1, 1, 1, -1]]), [0, 0, 1, 1]


def sparse_rows(rng, probes, columns):
    return rng.standard_t(2, (probes, columns)) * (rng.random((probes, columns)) < rng.uniform(0.3, 1.5))


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    gradients = sparse_rows(rng, draw(st.integers(2, 30)), draw(st.integers(1, 70)))
    assume(gradients.any())
    return gradients, rng.integers(draw(st.integers(1, 12)), size=len(gradients)), rng


def test_worked_example():
    found = density(ROWS, LABELS)
    assert (found.total, found.within, found.between, found.probes, found.dropped) == (1.0625, 0.375, 0.6875, 4, 0)


def test_gaussian_gradients():
    found = density(np.random.default_rng(0).standard_normal((500, 2000)), np.arange(500) % 10)
    assert found.total == pytest.approx((np.pi / 2 - 1) * 499 / 500, abs=2e-3)
    assert found.between / found.total == pytest.approx(9 / 499, rel=0.04)


@given(cases(), st.sampled_from([np.float32, np.float64]))
def test_definition_and_bounds(case, dtype):
    gradients, labels = case[0].astype(dtype), case[1]
    found = density(gradients, labels)
    assert_readout(found, plain_readout(gradients, labels))
    assert found.total == found.within + found.between
    assert min(found.within, found.between) >= 0 and found.total <= gradients.shape[1] - 1


@given(cases())
def test_scale_and_order_do_not_matter(case):
    gradients, labels, rng = case
    rows, columns = map(rng.permutation, gradients.shape)
    scaled = gradients * 10.0 ** rng.uniform(-290, 290, (len(gradients), 1))
    assert_readout(density(scaled[rows][:, columns], labels[rows]), fields_of(density(gradients, labels)))


@given(cases())
def test_signs_change_only_the_coherence(case):
    gradients, labels, rng = case
    first, second = density(gradients, labels), density(gradients * rng.choice([-1, 1], gradients.shape), labels)
    assert (first.total, first.within, first.between) == (second.total, second.within, second.between)


@given(cases())
def test_proportional_sizes_give_exactly_zero(case):
    gradients, labels, rng = case
    alike = np.outer(rng.lognormal(size=len(labels)), np.abs(gradients).sum(axis=0))
    found = density(alike * rng.choice([-1, 1], alike.shape), labels)
    assert (found.total, found.within, found.between, found.participation_variance) == (0, 0, 0, 0)


@given(cases())
def test_classes_of_one_probe_have_nothing_within(case):
    assert density(case[0], np.arange(len(case[0]))).within == 0


@given(cases(), st.integers(1, 70), st.sampled_from([0, 300]))
def test_factored_form(case, width, decades):
    errors, labels, rng = case
    inputs = sparse_rows(rng, len(errors), width)
    gradients = (inputs[:, :, None] * errors[:, None]).reshape(len(errors), -1)
    assume(gradients.any())
    first, second = 10.0 ** rng.uniform(-decades, decades, (2, len(errors), 1))
    assert_readout(density(errors * first, labels, inputs=inputs * second), plain_readout(gradients, labels))


@given(cases(), st.sampled_from([0, 290]))
def test_sums_that_do_not_fit_in_the_cache(case, decades):
    gradients, labels, rng = case
    scaled = gradients * 10.0 ** rng.uniform(-decades, decades, (len(gradients), 1))
    with patch("meanfield.pressure.readout.streamed._SUMS_IN_CACHE", 1):
        for found in (density(scaled, labels), density(iter(scaled), labels)):
            assert_readout(found, plain_readout(gradients, labels))


def test_work_cut_into_many_calls(monkeypatch):
    for name in ("factored._PRODUCTS_PER_CALL", "streamed._ENTRIES_PER_CALL", "gradients._ENTRIES_PER_COPY"):
        monkeypatch.setattr(f"meanfield.pressure.readout.{name}", 100)
    (inputs, errors), labels = np.random.default_rng(0).standard_normal((2, 21, 9)), np.arange(21) % 3
    gradients = (inputs[:, :, None] * errors[:, None]).reshape(21, -1)
    for found in (
        density(errors, labels, inputs=inputs),
        density(gradients, labels),
        density(gradients.T.copy().T, labels),
    ):
        assert_readout(found, plain_readout(gradients, labels))


@given(cases())
def test_streams_of_rows_and_blocks(case):
    gradients, labels, rng = case
    blocks = np.array_split(gradients, rng.integers(1, len(gradients) + 1))
    for stream in (iter(gradients), iter(blocks), blocks, gradients.tolist()):
        assert_readout(density(stream, labels), plain_readout(gradients, labels))


def test_forms_of_input():
    np.save("rows.npy", ROWS.astype(float))
    tables = np.load("rows.npy", mmap_mode="r"), pandas.DataFrame(ROWS), ROWS.astype(np.float16), ROWS.astype(">f8")
    for gradients in (*tables, ROWS.reshape(4, 2, 2), list(ROWS.reshape(4, 2, 2)), ROWS * 5e-324):
        assert density(gradients, LABELS).within == 0.375
    for labels in (
        list("aabb"),
        [True, True, False, False],
        [-1.0, -1.0, 7.0, 7.0],
        [3, 3, 1, 1],
        [0, 0, 2**62, 2**62],
    ):
        assert density(ROWS, labels).within == 0.375


def test_memory_does_not_grow_with_the_probes():
    rng, columns, classes = np.random.default_rng(0), 20_000, 4
    density(np.ones((4, columns)), LABELS)  # loads the kernels
    tracemalloc.start()
    density((rng.random(columns) for _ in range(200)), np.arange(200) % classes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * columns * (2 * classes + 6)


@pytest.mark.parametrize(
    ("gradients", "labels", "inputs", "error", "cause"),
    [
        (np.where(ROWS == 2, np.nan, ROWS), LABELS, None, ValueError, "finite.*probe 2"),
        (np.where(ROWS == 2, -np.inf, ROWS), LABELS, None, ValueError, "finite.*probe 2"),
        (ROWS, LABELS, np.where(ROWS == 2, np.inf, ROWS), ValueError, "finite.*probe 2"),
        (0 * ROWS, LABELS, None, ValueError, "0 for every probe"),
        (ROWS, LABELS[:3], None, ValueError, "3 labels for 4 rows"),
        (ROWS, LABELS, ROWS[:3], ValueError, "row of inputs"),
        (list(ROWS), LABELS[:3], None, ValueError, "more than 3"),
        (list(ROWS[:3]), LABELS, None, ValueError, "4 labels for 3 rows"),
        ([], LABELS, None, ValueError, "4 labels for 0 rows"),
        ([[1, 2], [1]], [0, 1], None, ValueError, "one length"),
        (ROWS[0], LABELS, None, ValueError, "a row for each probe"),
        (ROWS[:1], [0], None, ValueError, "two or more"),
        (ROWS, np.eye(4), None, ValueError, "one class for each"),
        (ROWS, [0, 0.5, 1, 1], None, ValueError, "whole numbers"),
        (ROWS, ["a", None, "b", "b"], None, ValueError, "missing"),
        (ROWS, pandas.array(["a", None, "b", "b"]), None, ValueError, "missing"),
        (ROWS * 1j, LABELS, None, TypeError, "real numbers"),
        (3.0, LABELS, None, TypeError, "gradients"),
    ],
)
def test_bad_arguments(gradients, labels, inputs, error, cause):
    with pytest.raises(error, match=cause):
        density(gradients, labels, inputs=inputs)


def test_result_prints_plots_and_saves():
    found = density([*ROWS, 0 * ROWS[0]], [*LABELS, 2])
    assert "4 probes, 1 dropped" in repr(found)
    assert [bar.get_height() for bar in found.plot().patches] == [1.0625, 0.375, 0.6875]
    found.save("density.nc"), found.save("density.csv")
    saved = xarray.load_dataset("density.nc")
    assert (saved["within"].item(), saved["dropped"].item()) == (0.375, 1)
    assert json.loads(saved.attrs["meanfield"])["model"]["coordinates"] == 4
    assert pandas.read_csv("density.csv")["between"].tolist() == [0.6875]
