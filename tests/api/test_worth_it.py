import json

import numpy as np
import pennylane as qml
import pytest

import qlearn
from qlearn.api.worth_it import Comparison, _crossing, _with_gap, worth_it


def test_a_depth_limit_caps_the_saving():
    free, held = (worth_it([0.5, 0.495], limit, runs=4, seed=0) for limit in (None, 2))
    # About 100 and 2: far enough apart for four runs.
    assert free.saving > 15 > held.saving
    assert free.gap == 0.005
    assert free.curve[0].gap < free.gap < free.crossing_gap <= free.curve[-1].gap


def test_the_crossing_is_where_the_saving_meets_the_overhead():
    curve = [Comparison(gap, 1 / gap, 0, 0.5 / gap**2, 0, 1) for gap in np.geomspace(0.004, 0.9, 9)]
    assert _crossing(curve, 1) == pytest.approx(0.5, rel=0.01)
    assert _crossing(curve, 10) == pytest.approx(0.05, rel=0.01)
    assert _crossing(curve, 1000) is None
    assert _crossing(curve, 0.1) == curve[-1].gap


def test_no_crossing_lies_past_a_draw_or_a_loss():
    def crossing(*savings):
        gaps = 0.01 * 2.0 ** np.arange(len(savings))
        pairs = zip(gaps, savings, strict=True)
        return _crossing([Comparison(gap, 1, 0, saving, 0, 1) for gap, saving in pairs], 1)

    assert 0.02 < crossing(8, 4, 1.001, 1.001, 1.001) <= 0.04
    assert crossing(0.5, 0.5, 0.5, 3, 3) is None
    assert crossing() is None


@pytest.mark.parametrize("gap", [0, 0.01, 0.9])
def test_other_gaps_keep_the_arms_in_order(gap):
    means = _with_gap(np.array([0.35, 0.3, 0.3, 0.1]), 2, gap)
    assert means[1] - means[2] == pytest.approx(gap)
    assert list(means) == sorted(np.clip(means, 0, 1), reverse=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 1}, "runs must be"),
        ({"overhead": 0}, "overhead must be"),
        ({"max_depth": 0}, "max_depth must be"),
        ({"m": 2}, "nothing to decide"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        worth_it([0.5, 0.4], **options)


def test_the_command_on_a_tie(cli, tmp_path):
    arguments = "worth-it", "--means", "0.5,0.5", "--runs", 2, "--tolerance", 0.1, "--seed", 0
    printed = cli(*arguments, "--plot", tmp_path / "p.png").out
    assert (tmp_path / "p.png").stat().st_size > 1000
    fields = json.loads(cli(*arguments, "--json").out)
    assert fields["saving"] == fields["classical"] / fields["quantum"]
    # At so wide a tolerance, two runs may favour either side.
    verdicts = ["Quantum needs", "about the same", "Classical needs"]
    assert verdicts[(fields["saving"] > 1 / 1.05) + (fields["saving"] > 1.05)] in printed
    assert "--means" in cli("worth-it").err


def test_an_oracle_counts_with_its_mean_on_its_own_device():
    noisy = qml.device("default.mixed", wires=1, readout_prob=0.25)
    arms = [qlearn.Oracle.bernoulli(mean, device=noisy) for mean in (0.1, 0.9)]
    assert worth_it(arms, tolerance=0.1, runs=2, seed=1).gap == pytest.approx(0.4)
