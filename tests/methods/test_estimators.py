"""One contract for every file in qlearn/estimators, and each fixed plan's exact miss rate."""

import numpy as np
import pytest
from scipy.signal.windows import dpss
from scipy.stats import binom
from support import most_failures

import qlearn
from qlearn.base.windows import window_size
from qlearn.methods import classical, registry
from qlearn.methods.papers.phase_estimation import tapered_plan

ESTIMATORS = registry.ESTIMATORS.names()
MEANS = [0, 0.003, 0.3, 0.5, 0.85, 1]


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("method", ESTIMATORS)
def test_misses_stay_within_delta(method, mean):
    runs, epsilon, delta = (
        {"decay": 3, "classical": 20, "shallow": 40}.get(method, 300),
        0.04,
        0.1,
    )
    misses = 0
    for seed in range(runs):
        result = qlearn.estimate(mean, epsilon, delta, method, device="exact", seed=seed)
        lower, upper = result.interval
        assert result.value - epsilon - 1e-9 <= lower <= upper <= result.value + epsilon + 1e-9
        misses += not lower - 1e-12 <= mean <= upper + 1e-12
    assert misses <= most_failures(runs, delta)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_a_seed_repeats_the_run(method):
    first, again = (qlearn.estimate(0.3, 0.05, method=method, seed=4) for _ in range(2))
    assert first == again


@pytest.mark.parametrize("mean", MEANS)
def test_tapered_misses_at_most_delta_by_its_law(mean):
    size, angle = window_size(0.1, 0.05), np.arcsin(np.sqrt(mean))
    missed = []
    for offset in (np.arange(500) + 0.5) / 500 * 2 * np.pi / 32:
        shot = qlearn.Tapered(size, 0.1, offset)
        missed.append(shot.law(angle) @ (abs(shot.angle(np.arange(32)) - angle) > 0.1))
    assert np.mean(missed) <= 0.05


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0.3, 0.3), (0.1, 0.05), (0.01, 1e-3), (0.01, 1e-9)]
)
def test_the_window_is_the_smallest_that_is_enough(epsilon, delta):
    def miss(size):
        return 1 - dpss(size, size * epsilon / np.pi, Kmax=1, return_ratios=True)[1][0]

    size = window_size(epsilon, delta)
    assert miss(size) <= delta < miss(size - 2)


@pytest.mark.parametrize("epsilon", [0.01, 0.0073, 1e-3, 1e-4])
def test_tapered_costs_under_2_7_over_epsilon(epsilon):
    assert qlearn.estimate(0.3, epsilon, method="tapered", device="exact").queries <= 2.7 / epsilon


def test_a_tiny_delta_takes_a_median_of_shots():
    size, shots = tapered_plan(0.05, 1e-30)
    miss = 1 - dpss(size, size * 0.05 / np.pi, Kmax=1, return_ratios=True)[1][0]
    assert shots > 1
    assert binom.sf(shots // 2, shots, miss) <= 1e-30
    result = qlearn.estimate(0.3, 0.05, 1e-30, seed=0)
    assert result.value == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.4, 0.5), (0.1, 0.05), (0.03, 1e-4)])
def test_classical_intervals_cover_and_are_never_too_wide(epsilon, delta):
    shots = classical.shots_for(epsilon, delta)
    lower, upper = np.array([classical.exact_bounds(k, shots, delta) for k in range(shots + 1)]).T
    assert (upper - lower).max() <= 2 * epsilon
    for mean in np.linspace(0, 1, 101):
        law = binom.pmf(np.arange(shots + 1), shots, mean)
        assert law @ ((mean < lower) | (mean > upper)) <= delta


def test_a_plan_over_the_budget_is_refused():
    with pytest.raises(qlearn.QlearnError, match="needs 259 queries"):
        qlearn.estimate(0.3, budget=100)


def test_a_sequential_estimate_stops_at_the_budget():
    result = qlearn.estimate(0.3, 1e-3, 1e-5, "shallow", budget=300, device="exact", seed=0)
    assert result.status == "out-of-budget"
    assert result.queries <= 300
    assert result.interval[0] <= 0.3 <= result.interval[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "epsilon must be"),
        ({"epsilon": float("nan")}, "epsilon must be"),
        ({"epsilon": 1e-9}, "finest"),
        ({"delta": 1}, "delta must be"),
        ({"method": "taperd"}, "Did you mean 'tapered'"),
        ({"device": "lightning"}, "Unknown device"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.estimate(0.3, **options)


@pytest.mark.parametrize("device", ["exact", "lightning.qubit", "default.mixed"])
def test_a_circuit_too_wide_for_memory_is_refused(device):
    import pennylane as qml

    wide = qlearn.Oracle(lambda: [qml.Hadamard(wire) for wire in range(60)], flag=0)
    with pytest.raises(qlearn.InputError, match="would not fit"):
        qlearn.estimate(wide, device=device)
