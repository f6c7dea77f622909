"""Rewards cut into bands: the circuits, the error rates, and a cost that follows the variance."""

import numpy as np
import pennylane as qml
import pytest
from scipy.signal.windows import dpss
from support import fits, most_failures, setup_of
from wide_rewards import normal, reward, spikes

import qlearn
from qlearn.arms.arm_set import as_arm_set
from qlearn.base.bands import InBand
from qlearn.base.windows import slepian
from qlearn.circuits.gates import portable

EXACT = {"device": "exact"}
# A value that comes up once in 5,000 runs carries 80% of the mean.
JACKPOT = reward([0, 0.02, 0.04, 400], [1 / 3, 1 / 3, 1 / 3, 2e-4])

VALUES, CHANCES = np.array([-6.0, 1, 2, 10]), np.array([0.1, 0.4, 0.3, 0.2])
SHOT = qlearn.Tapered(6, 0.4, 0.3)


def law_by_hand(low, high):
    """Of `SHOT` on the rewards from `low` to `high`, without the library's FFT or windows."""
    angle = np.arcsin(np.sqrt(CHANCES @ np.clip((VALUES - low) / (high - low), 0, 1)))
    window = dpss(SHOT.size, SHOT.size * SHOT.half_width / np.pi)
    phases = SHOT.offset + np.array([[2 * angle], [-2 * angle]]) - 2 * np.pi * np.arange(8) / 8
    amplitudes = np.exp(1j * phases[..., None] * np.arange(SHOT.size)) @ window
    return np.mean(abs(amplitudes) ** 2, axis=0) / (8 * window @ window)


@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit"])
@pytest.mark.parametrize(
    ("band", "ends"), [((0, 0.25), (-6, -2)), ((0.25, 0.5), (-2, 2)), ((0.5, 1), (2, 10))]
)
def test_a_band_s_gates_give_its_closed_form(band, ends, device):
    # The bands are of the rewards' own range, whatever the stated one.
    (arm,) = as_arm_set([reward(VALUES, CHANCES, reward_range=(-20, 50)).oracle]).arms
    tape = arm.tape(InBand(band, SHOT), 1, matrices=False)
    readout = qml.probs(wires=tape.measurements[0].wires)
    circuit = qml.tape.QuantumScript(portable(tape.operations), [readout])
    assert qml.execute([circuit], qml.device(device))[0] == pytest.approx(law_by_hand(*ends))


@pytest.mark.parametrize(
    ("device", "shortcut"), [("exact", True), ("lightning.qubit", True), ("default.qubit", False)]
)
def test_each_backend_draws_from_that_law(device, shortcut):
    oracle = reward(VALUES, CHANCES).oracle
    with setup_of([oracle], device, shortcut=shortcut).open({}) as session:
        (counts,) = session.arms.measure([qlearn.Request(0, InBand((0.5, 1), SHOT), 20_000)])
        assert (session.arms.spent, session.took_shortcut) == (140_000, "light" in device)
    assert fits(counts, law_by_hand(2, 10))


def test_a_mirrored_arm_s_band_is_the_other_end():
    with setup_of([reward(-VALUES, CHANCES).oracle], "exact", rank="lowest").open({}) as session:
        (counts,) = session.arms.measure([qlearn.Request(0, InBand((0.5, 1), SHOT), 20_000)])
    assert fits(counts, law_by_hand(2, 10))


@pytest.mark.parametrize(
    ("case", "precision"),
    [(JACKPOT, {"epsilon": 0.02}), (JACKPOT, {"relative": 0.5}), (spikes(30), {"epsilon": 0.05})],
)
def test_intervals_miss_at_most_delta(case, precision):
    delta, runs = 0.1, 40
    results = [
        qlearn.estimate(case.oracle, delta=delta, seed=seed, **precision, **EXACT)
        for seed in range(runs)
    ]
    assert {(each.method, each.status) for each in results} == {("bands", "complete")}
    allowed = precision.get("epsilon") or precision["relative"] * case.mean
    misses = sum(
        abs(each.value - case.mean) > allowed
        or not each.interval[0] <= case.mean <= each.interval[1]
        for each in results
    )
    assert misses <= most_failures(runs, delta)


def test_the_shots_chances_to_miss_add_up_to_delta_at_most(tmp_path):
    path = tmp_path / "run.jsonl"
    qlearn.estimate(normal(40).oracle, 0.02, 0.02, seed=0, journal=path, **EXACT)
    pilot, *shots = (job.circuits[0].measurement for job in qlearn.load_journal(path).jobs)
    assert (pilot["kind"], len({tuple(each["band"]) for each in shots}) > 1) == ("Rotated", True)
    assert sum(slepian(each["size"], each["half_width"])[1] for each in shots) <= 0.02


def test_the_cost_follows_the_deviation():
    def queries(size, method="auto"):
        oracle = spikes(size).oracle
        runs = (qlearn.estimate(oracle, 0.02, 0.05, method, seed=s, **EXACT) for s in range(15))
        return np.median([each.queries for each in runs])

    assert queries(2.5) < 1.2 * queries(2.5, "tapered")
    assert queries(160) < 3 * queries(2.5)


def test_a_band_that_is_narrower_than_epsilon_needs_no_shot():
    oracle = reward([0, 0.1, 0.2, 9000], [1, 1, 1, 3e-4]).oracle
    runs = [qlearn.estimate(oracle, 0.3, seed=seed, **EXACT).queries for seed in range(8)]
    assert max(runs) < 2.56 * 9000 / 0.3


def test_a_diagonal_observable_has_bands_and_others_have_none():
    def state():
        qml.RY(0.02, "a")
        qml.RY(1.0, "b")

    diagonal = qlearn.Oracle(state, reward=100 * qml.Z("a") + qml.Z("b"))
    result = qlearn.estimate(diagonal, 0.01, 1e-5, seed=0)
    assert (result.method, result.queries < 0.3 * 7 * 202 / 0.01) == ("bands", True)
    assert result.value == pytest.approx(100 * np.cos(0.02) + np.cos(1.0), abs=0.01)
    for oracle in 0.3, qlearn.Oracle(state, reward=qml.X("a") + qml.Z("a")):
        with pytest.raises(qlearn.InputError, match="a value for each reading"):
            qlearn.estimate(oracle, relative=0.1, method="bands", **EXACT)


def test_a_delta_too_small_to_share_goes_to_one_band():
    result = qlearn.estimate(spikes(4).oracle, 0.1, 1e-30, "bands", seed=0, **EXACT)
    assert abs(result.value) <= 0.1


def test_a_budget_gives_a_wider_interval_and_a_journal_goes_on(tmp_path):
    case, options = normal(40), {"delta": 1e-4, "journal": tmp_path / "run.jsonl", **EXACT}
    short = qlearn.estimate(case.oracle, 0.005, budget=3000, seed=0, **options)
    assert (short.status, short.queries <= 3000) == ("out-of-budget", True)
    assert -1 < short.interval[0] <= case.mean <= short.interval[1] < 1
    whole = qlearn.estimate(case.oracle, 0.005, seed=0, **options)
    assert (whole.status, whole.replayed_queries) == ("complete", short.queries)
    assert whole.value == pytest.approx(case.mean, abs=0.005)


def test_a_budget_that_pays_for_one_shot_on_the_whole_range_goes_to_that():
    oracle = spikes(2).oracle
    budget = qlearn.estimate(oracle, 0.02, method="tapered", seed=0, **EXACT).queries
    assert qlearn.estimate(oracle, 0.02, budget=budget, seed=0, **EXACT).status == "complete"


def test_a_threshold_places_a_mean_that_rests_on_a_rare_value():
    arms = {"jackpot": JACKPOT.oracle, "plain": reward([0, 0, 0.04, 0.04], [1, 1, 1, 1]).oracle}
    options = {"tolerance": 0.005, "method": "bands", **EXACT}
    results = [qlearn.threshold(arms, 0.05, 0.1, seed=seed, **options) for seed in range(15)]
    wrong = sum((each.above, each.below) != (("jackpot",), ("plain",)) for each in results)
    assert wrong <= most_failures(15, 0.1)


def test_a_dry_run_is_near_the_run_s_cost():
    oracle, options = spikes(40).oracle, {"epsilon": 0.1, "seed": 0}
    plan = qlearn.dry_run(oracle, tariff=qlearn.Tariff(query=0.001), **options)
    runs = [qlearn.estimate(oracle, 0.1, seed=seed, **EXACT).queries for seed in range(9)]
    assert plan.method == "bands"
    assert 0.5 < plan.whole_run.queries / np.median(runs) < 2


def race(arms, seed, **options):
    order = [list(arms)[at] for at in np.random.default_rng(seed).permutation(len(arms))]
    return qlearn.best_arm({name: arms[name] for name in order}, seed=seed, **EXACT | options)


@pytest.mark.parametrize("method", ["auto", "q-elim", "q-gape"])
def test_races_find_the_arm_whose_lead_is_a_rare_value(method):
    # Plain runs put the jackpot last.
    steady = {size: reward([0, size, size, 2 * size], [1, 1, 1, 1]).oracle for size in (0.04, 0.05)}
    arms, delta, runs = {"jackpot": JACKPOT.oracle, **steady}, 0.1, 8
    results = [race(arms, seed, delta=delta, tolerance=0.01, method=method) for seed in range(runs)]
    assert sum(each.arm != "jackpot" for each in results) <= most_failures(runs, delta)
    # One shot on the whole range would take this many, to ± the gap.
    assert np.median([each.queries for each in results]) < 2.56 * 400 / 0.05


@pytest.mark.parametrize(
    ("rank", "best"), [("highest", 0.3), ("lowest", -0.5), ("magnitude", -0.5)]
)
def test_the_default_race_takes_bands_for_any_rank_and_goes_on_from_them(rank, best, tmp_path):
    arms = {usual: spikes(60, usual).oracle for usual in (0.3, 0.25, -0.45, -0.5)}
    options = {"delta": 1e-4, "tolerance": 0.01, "rank": rank, "journal": tmp_path / "run.jsonl"}
    short = race(arms, 0, budget=2500, **options)
    assert short.status == "out-of-budget"
    last = qlearn.load_journal(options["journal"]).jobs[-1]
    assert last.circuits[0].measurement["kind"] == "InBand"
    whole = race(arms, 0, **options)
    assert (whole.arm, whole.status, whole.replayed_queries) == (best, "separated", short.queries)


def test_equal_arms_end_as_a_tie_on_bands():
    result = race(dict.fromkeys("ab", spikes(60).oracle), 0, delta=1e-4, tolerance=0.2)
    assert (result.status, result.queries < 2.56 * 120 / 0.01) == ("within-tolerance", True)


def test_a_limit_on_depth_keeps_the_race_off_bands():
    arms = {usual: spikes(20, usual).oracle for usual in (0, -0.05)}
    assert race(arms, 0, delta=1e-4, tolerance=0.005, max_depth=300).arm == 0


def test_q_elim_goes_on_from_a_journal_of_shots_on_the_whole_range(tmp_path):
    arms = {usual: spikes(8, usual).oracle for usual in (0, -1)}
    options = {"method": "q-elim", "journal": tmp_path / "run.jsonl"}
    earlier = race(arms, 0, estimator="tapered", **options)
    assert race(arms, 0, **options).replayed_queries == earlier.queries
