"""Long runs show how far they are, where someone is watching."""

import io
import re
from functools import partial

import numpy as np
import pytest
from tqdm import tqdm

import qlearn
from qlearn.base import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def shown(monkeypatch):
    """What a call writes to a stream, if every run is long and every step is drawn."""

    def run(stream, call, long_seconds=0):
        monkeypatch.setattr(progress, "_LONG_SECONDS", long_seconds)
        monkeypatch.setattr("tqdm.tqdm", partial(tqdm, mininterval=0))
        monkeypatch.setattr("sys.stderr", stream)
        call()
        return stream.getvalue()

    return run


def close_race(**options):
    return qlearn.best_arm([0.5, 0.48, 0.46], device="exact", noise="any", seed=0, **options)


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_a_long_run_shows_the_time_that_is_left(shown, stream):
    assert re.search(r"\d+%.*<\d\d:\d\d.*total estimated", shown(stream(), close_race))


def test_logs_short_runs_and_silenced_ones_show_nothing(shown):
    assert shown(io.StringIO(), close_race) == ""
    assert shown(Terminal(), close_race, long_seconds=1000) == ""
    assert shown(Terminal(), partial(close_race, progress=False)) == ""


def test_a_bar_that_was_asked_for_ends_full(shown):
    assert "100%" in shown(io.StringIO(), partial(close_race, progress=True)).split("\r")[-1]


def test_one_batch_of_many_jobs_moves_the_bar(shown, tmp_path):
    profile = tmp_path / "small.toml"
    profile.write_text(
        'plugin = "default.qubit"\nlocal = true\n[limits]\nshots = 100\ncircuits = 1'
    )
    call = partial(qlearn.estimate, 0.3, 0.04, device=profile, shortcut=False, seed=0)
    assert len(set(re.findall(r"(\d+)%", shown(Terminal(), call)))) > 5


@pytest.mark.parametrize("noise", ["none", "any"])
def test_halfway_the_estimate_of_the_total_is_about_right(monkeypatch, noise):
    forecasts = []
    monkeypatch.setattr(progress.Reporter, "expect", lambda _, total: forecasts.append(total()))
    ratios = []
    for seed in range(5):
        forecasts.clear()
        spent = []
        options = {"device": "exact", "noise": noise, "seed": seed, "progress": spent.append}
        total = qlearn.best_arm([0.46, 0.5, 0.48], **options).queries
        ratios.append(forecasts[np.searchsorted(spent, total / 2)] / total)
    assert 2 / 3 < np.median(ratios) < 2
