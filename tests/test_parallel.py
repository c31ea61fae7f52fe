"""Results do not depend on workers, interruptions or stale caches."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import meanfield as mf
from meanfield import parallel, progress

MODEL = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=20), 30, noise_variance=0.1)


def runs(model=MODEL, **options):
    result = mf.dmft.simulate(model, [0.1, 10], 400, **options)
    return np.array([result.runs.test_error, result.runs.bias])


@pytest.fixture
def pieces(monkeypatch):
    """Records the pieces that are computed, and interrupts before the one numbered `stop`."""

    class Record(list):
        stop = None

    record, run_piece = Record(), parallel._run_piece

    def spy(*arguments):
        if len(record) == record.stop:
            raise KeyboardInterrupt
        record.append(arguments[0][-1])
        return run_piece(*arguments)

    monkeypatch.setattr(parallel, "_run_piece", spy)
    return record


def test_workers_do_not_change_results():
    model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=200), 150)
    threads = [pool["num_threads"] for pool in threadpool_info()]

    def errors(n_jobs):
        return mf.dmft.simulate(model, [1, 100], 70, rng=5, n_jobs=n_jobs).runs.test_error

    serial = errors(1)
    assert_array_equal(errors(2), serial)
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(errors(2), serial)
    assert [pool["num_threads"] for pool in threadpool_info()] == threads
    assert len(np.unique(serial[:, 0])) == 70


def test_generator_advances():
    rng = np.random.default_rng(0)
    first, second = runs(rng=rng), runs(rng=rng)
    assert_array_equal(first, runs(rng=np.random.default_rng(0)))
    assert not np.isin(first, second).any()


@pytest.mark.parametrize("rng", [0, None])
def test_interrupted_job_resumes(pieces, tmp_path, rng):
    pieces.stop = 2
    with pytest.raises(KeyboardInterrupt):
        runs(rng=rng, cache=tmp_path)
    pieces.stop = None
    resumed = mf.dmft.simulate(MODEL, [0.1, 10], 400, rng=rng, cache=tmp_path)
    assert pieces == [range(128), range(128, 256), range(256, 400)]
    assert_array_equal(resumed.runs.test_error, runs(rng=resumed.seed)[0])


@pytest.mark.parametrize("tail", [b"", bytes(500)])
def test_damaged_piece_is_recomputed(pieces, tmp_path, tail):
    whole = runs(rng=0, cache=tmp_path)
    damaged = next(tmp_path.rglob("*.log"))
    damaged.write_bytes(damaged.read_bytes()[:-500] + tail)
    assert_array_equal(runs(rng=0, cache=tmp_path), whole)
    assert len(pieces) == 4


def test_cache_key_covers_model_seed_and_source(pieces, tmp_path, monkeypatch):
    runs(rng=0, cache=tmp_path)
    rebuilt = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=20), 30.0, noise_variance=0.1)
    runs(rebuilt, rng=0, cache=tmp_path)
    assert len(pieces) == 3
    runs(rng=1, cache=tmp_path)
    runs(replace(MODEL, spectrum=mf.Spectrum.power_law(1.5, 1.6, 20)), rng=0, cache=tmp_path)
    monkeypatch.setattr("meanfield.journal.source_digest", lambda: "edited")
    runs(rng=0, cache=tmp_path)
    assert len(pieces) == 12


def test_long_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    runs(rng=0)
    assert "/400" in capsys.readouterr().err
