"""The steps of the proof in docs/theory/mitigation.md, and the model against real circuits."""

from functools import reduce

import numpy as np
import pytest
from noisy_simulator import Noise, NoisyArm, one_flag, random_oracle
from support import most_failures
from twirl_average import average_chances, slack_used

from qlearn.base.measurements import Fringe, fringe_chance
from qlearn.methods.mitigated import model
from qlearn.methods.mitigated.confidence import FringeFit
from qlearn.methods.mitigated.least_squares import DepthCounts
from qlearn.methods.mitigated.model import Hypotheses

DEPTHS = np.array([-9, 1, 2, 3, 5, 8, 13, 20])


def point(*coordinates):
    return Hypotheses(*np.array(coordinates, dtype=float)[:, None])


def extreme_levels(rng, count=1):
    is_low = rng.random((4, count, 2)) < 0.5
    return np.where(is_low, model.LOWEST_LEVELS, model.HIGHEST_LEVELS)


def allowed_chances(rng, truth):
    """Chances at the very edge of the model: extreme levels, and all of the slack."""
    while True:
        curve = model.chances(model.basis(truth, DEPTHS), extreme_levels(rng), DEPTHS)[0]
        chances = curve + model.slack(truth, truth, DEPTHS)[0] * rng.choice([-1, 1], len(DEPTHS))
        if np.all((chances >= 0) & (chances <= 1)):
            return chances


@pytest.mark.parametrize("angle", [0, 0.02, 0.5, np.pi / 4, 0.79, 1.2, np.pi / 2])
def test_the_signal_is_that_of_a_plane_with_two_decay_rates(angle):
    depths, decay, anisotropy = np.r_[1:12, -3, -9], 0.05, 0.7
    ideal = model.basis(point(angle, 0, 0), depths)[1, 0]
    assert ideal == pytest.approx(fringe_chance(angle, abs(depths), 1 * (depths < 0)), abs=1e-6)

    cos, sin = np.cos(4 * angle), np.sin(4 * angle)
    query = np.diag(np.exp(-decay * np.array([1 - anisotropy, 1 + anisotropy])))
    step, start = query @ [[cos, -sin], [sin, cos]] @ query, [np.cos(2 * angle), np.sin(2 * angle)]
    states = [reduce(np.matmul, [step] * steps, np.eye(2)) @ start for steps in range(6)]
    trough, crest, *_ = model.basis(point(angle, decay, anisotropy), np.arange(1, 13))[:, 0]
    assert (trough - crest)[::2] == pytest.approx([state[0] for state in states], abs=1e-6)
    even = np.exp(-decay) * np.array(states) @ [start[0], -start[1]]
    assert (trough - crest)[1::2] == pytest.approx(even, abs=1e-6)


def test_no_curve_in_a_box_is_further_from_its_corners_mixture_than_the_bound():
    rng, count, depths = np.random.default_rng(0), 3000, np.r_[DEPTHS, -41, 60, 151]
    near = rng.choice([0, np.pi / 4, np.pi / 2], count) + rng.normal(
        size=count
    ) * 0.3 ** rng.uniform(1, 5, count)
    lower = np.array(
        [near.clip(0, 1.5), 10 ** rng.uniform(-3, -0.9, count), rng.uniform(-1, 1, count)]
    )
    # A third of the sides have no width, so that each axis is also tried alone.
    widths = 10 ** rng.uniform(-2, 0, (3, count)) * (rng.random((3, count)) > 1 / 3)
    upper = lower + widths * [np.full(count, 0.07), lower[1], 1 - lower[2]]
    shares, levels = rng.uniform(0.3, 0.7, (3, count)), extreme_levels(rng, count)

    def curve(at):
        return model.chances(model.basis(Hypotheses(*at), depths), levels, depths)

    mixture = 0
    for corner in np.array(list(np.ndindex(2, 2, 2)))[..., None]:
        weights = np.where(corner, shares, 1 - shares).prod(axis=0)
        mixture = mixture + weights[:, None] * curve(np.where(corner, upper, lower))
    distance = abs(curve(lower + shares * (upper - lower)) - mixture)
    bound = model.interpolation_errors(Hypotheses(*lower), Hypotheses(*upper), depths).sum(axis=0)
    assert 0.5 < (distance / (bound + 1e-7)).max() <= 1


@pytest.mark.parametrize("truth", [(0.6, 0.03, -1), (0.77, 0.03, 1), (0.01, 0.03, 0.8)])
def test_no_hypothesis_in_a_cell_fits_better_than_the_cell_s_bound(truth):
    rng = np.random.default_rng(0)
    fit, shots = FringeFit(np.full(3, 0.01), rng), np.full(len(DEPTHS), 10_000.0)
    successes = shots * allowed_chances(rng, point(*truth))
    fit.counts = DepthCounts(DEPTHS, shots, successes, np.zeros((2, len(DEPTHS))))
    inside = np.array([[truth[0]], [np.log1p(1000 * truth[1])], [truth[2]]])
    sizes = 10 ** rng.uniform(-3, -0.3, (3, 600))
    corners = inside - sizes * rng.uniform(-0.5, 1.5, sizes.shape)
    cells = np.zeros((2, 4, 600))
    cells[:, :3] = np.clip([corners, corners + sizes], [[0], [0], [-1]], [[np.pi / 2], [5], [1]])
    bounds = fit._assess(cells).misfits
    holds_truth = ((cells[0, :3] <= inside) & (inside <= cells[1, :3])).all(axis=0)
    assert holds_truth.sum() > 20
    assert bounds[holds_truth] == pytest.approx(0, abs=1e-6)
    assert bounds.max() > 10


@pytest.mark.parametrize("stake", [0, 0.3])
def test_bounds_hold_at_the_edge_of_the_model_whatever_the_stakes(stake):
    runs, deltas, misses = 5, np.array([0.002, 0.004, 0.004]), 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        angle, fit = rng.uniform(0, np.pi / 2), FringeFit(deltas, rng)
        chances = allowed_chances(rng, point(angle, 0.03, rng.choice([-1, 1])))
        shots, slopes = (
            np.full(len(DEPTHS), 400),
            np.sign(np.sin(2 * DEPTHS * angle)) * (DEPTHS > 4),
        )
        for _ in range(2):
            stakes = stake * shots * np.array([slopes, -slopes])
            fit.update(DepthCounts(DEPTHS, 1.0 * shots, 1.0 * rng.binomial(shots, chances), stakes))
        lower, upper = fit.bounds()
        assert upper - lower < 0.5
        misses += not (fit.fits and lower <= angle <= upper)
    assert misses <= most_failures(runs, deltas.sum())


@pytest.mark.parametrize("mean", [0.005, 0.26, 0.51])
@pytest.mark.parametrize(
    ("noise", "qubits"),
    [(Noise(dephasing=0.006), 2), (Noise(damping=0.01), 2), (Noise(0.001, idle=0.003), 3)],
    ids=["dephasing", "damping", "idling"],
)
def test_real_noisy_circuits_lie_within_the_slack(noise, qubits, mean):
    assert slack_used(average_chances(NoisyArm(one_flag(mean, qubits), noise), 40), mean) < 1


def test_an_untwirled_coherent_error_lies_outside_it():
    oracle, mean = random_oracle(2, np.random.default_rng(0))
    arm = NoisyArm(oracle, Noise(0.001, zz=0.04))
    assert slack_used({depth: arm(Fringe(depth)) for depth in range(1, 40)}, mean) > 3


def test_the_exact_average_over_twirls_is_that_of_sampled_twirls():
    """Four standard errors are passed with a chance of about 1e-4."""
    arm = NoisyArm(one_flag(0.3), Noise(damping=0.04, dephasing=0.01, idle=0.01))
    chances, sampled = average_chances(arm, 5), [arm(Fringe(5, t, 1)) for t in range(200)]
    error = np.std(sampled) / np.sqrt(len(sampled))
    assert (
        abs(chances[-5] - np.mean(sampled)) < 4 * error < abs(chances[-5] - arm(Fringe(5, None, 1)))
    )
