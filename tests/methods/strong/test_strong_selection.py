import json
import math
from collections import Counter

import numpy as np
import pennylane as qml
import pytest
from support import most_failures

import qlearn
from qlearn import best_arm, top_arms
from qlearn.arms.strong import StrongOracle
from qlearn.arms.strong_arms import strong_arm_set
from qlearn.base.errors import InputError, TooLargeError
from qlearn.execution.executor import Executor
from qlearn.methods.papers import elimination
from qlearn.methods.strong import estimates, plans, sieves
from qlearn.questions.options import Options
from qlearn.questions.session import Setup


def search(means, **options):
    return top_arms(
        StrongOracle(means), **{"m": 1, "method": "strong", "device": "exact"} | options
    )


def one_good(count, seed):
    means = np.full(count, 0.4)
    means[np.random.default_rng(seed).integers(count)] = 0.5
    return means


def tiers(count, seed, lead=None):
    """One arm at 0.5, √K just below it, and the rest at 0.4."""
    means = np.full(count, 0.4)
    means[: math.isqrt(count) + 1] = 0.5 - (lead or 0.1 / count**0.25)
    means[0] = 0.5
    return np.random.default_rng(seed).permutation(means)


@pytest.fixture
def certificates(monkeypatch):
    """The certifying searches that are planned."""
    planned, certifying = [], plans.certifying
    monkeypatch.setattr(
        plans, "certifying", lambda *given: planned.append(certifying(*given)) or planned[-1]
    )
    return planned


def is_wrong(result, means):
    lead = means[list(result.arms)].min() - np.delete(means, result.arms).max()
    return lead <= 0 if result.status == "separated" else lead < -result.tolerance


def coins():
    qml.RY(0.6, "coin")
    qml.CRY(0.7, ["i", "coin"])
    qml.CRY(1.4, ["j", "coin"])


@pytest.mark.parametrize("means", [[0.3, 0.8, 0.45], [0.2, 0.4, 0.1, 0.6]])
def test_it_searches_three_and_four_arms_on_lightning(means):
    result = search(means, device="lightning.qubit", delta=1e-4, seed=1)
    assert (result.arm, result.status) == (np.argmax(means), "separated")
    assert (result.method, result.device) == ("strong", "lightning.qubit")
    assert result.strong_queries > 0
    assert result.queries == result.strong_queries + sum(result.queries_per_arm.values())
    assert result.uses_per_oracle[0] == result.strong_queries + result.queries_per_arm[0]
    assert f"{sum(result.uses_per_oracle.values()):,} uses in all" in str(result)


@pytest.mark.parametrize("device", ["exact", "lightning.qubit"])
@pytest.mark.parametrize("method", ["strong", "q-elim"])
def test_values_of_the_index_past_the_last_arm_are_left_out(device, method):
    oracle = StrongOracle(coins, index=["i", "j"], flag="coin", arms=["a", "b", "c"])
    result = best_arm(oracle, method=method, device=device, delta=1e-4, seed=2)
    lower, upper = result.intervals["b"]
    assert result.arm == "b"
    assert lower <= math.sin(1.0) ** 2 <= upper
    assert result.uses_per_oracle is None


def test_rewards_keep_their_units():
    oracle = StrongOracle(coins, index=["i", "j"], reward=lambda bits: 2 + 8 * bits[0])
    result = best_arm(oracle, method="strong", device="exact", delta=1e-4, seed=3)
    lower, upper = result.intervals[3]
    assert result.arm == 3
    assert 2 < lower <= 2 + 8 * math.sin(1.35) ** 2 <= upper <= 10


@pytest.mark.parametrize(
    ("means", "m"),
    [
        ([0.5] + [0.42] * 40, 1),
        ([1.0, 0.97, 0.97, 0.0, 0.0], 1),
        ([0.03] + [0.0] * 20, 1),
        ([0.5, 0.479, 0.479, 0.479, 0.479, 0.479], 1),
        ([0.7, 0.7, 0.3, 0.3, 0.3, 0.1, 0.1, 0.0], 1),
        ([0.9, 0.6, 0.55] + [0.45] * 17, 3),
        ([1.0, 0.4, 0.4, 0.4, 0.0], 2),
    ],
)
def test_it_errs_at_most_delta(means, m):
    rng, runs, delta = np.random.default_rng(4), 30, 0.1
    wrong = 0
    for _ in range(runs):
        shuffled = rng.permutation(means)
        result = search(shuffled, m=m, delta=delta, tolerance=0.02, estimator="tapered", seed=rng)
        wrong += is_wrong(result, shuffled)
    assert wrong <= most_failures(runs, delta)


def test_the_guarantee_does_not_rest_on_the_steering(monkeypatch):
    # Searches that only steer now mark next to nothing, so the proofs alone must find the arm.
    exploring = plans.exploring
    monkeypatch.setattr(plans, "exploring", lambda pool, *_: exploring(pool, 1.5, 1.57, 1, 0.5))
    monkeypatch.setattr(estimates, "_ROUGH_MISS", 0.4)
    runs, delta, wrong = 40, 0.05, 0
    for seed in range(runs):
        means = one_good(30, seed)
        result = search(means, delta=delta, tolerance=0.05, estimator="tapered", seed=seed)
        wrong += is_wrong(result, means)
    assert wrong <= most_failures(runs, delta)


def test_nested_searches_err_at_most_delta_with_no_help_from_the_steering(
    monkeypatch, certificates
):
    # Once there is a sieve, only a certifying search can find the best arm.
    exploring = plans.exploring
    monkeypatch.setattr(
        plans,
        "exploring",
        lambda pool, *rest: exploring(pool, *((1.5, 1.57, 1, 0.5) if pool.sieve else rest)),
    )
    runs, delta, wrong, nested = 25, 0.1, 0, 0
    for seed in range(runs):
        means = tiers(1000, seed, lead=0.011)
        result = search(means, delta=delta, tolerance=0.01, estimator="tapered", seed=seed)
        wrong += is_wrong(result, means)
        nested += certificates[-1].sieve is not None
    assert nested > runs / 2
    assert wrong <= most_failures(runs, delta)


@pytest.mark.parametrize(("crowd", "passes"), [(5, 9), (40, 3), (40, 9), (200, 1)])
def test_a_count_bounds_the_share_but_for_its_miss(crowd, passes):
    means = np.r_[[0.5] * crowd, [0.2] * (400 - crowd)]
    sieve = sieves.Sieve(plans.Pool(400), 0.5, math.pi / 4)
    share, bounds = 1 - sieve.search.law(np.arcsin(np.sqrt(means)))[0], []
    probe = plans.lengthened(sieve.search, passes, 0.1)
    setup = Setup(strong_arm_set(StrongOracle(means)), Options(device="exact", seed=crowd))
    with setup.open({}) as session:
        for _ in range(100):
            sieve.most = 1.0
            sieve.measure(session.arms, probe, 30, miss=0.1)
            bounds.append(sieve.most)
    assert np.sum(np.array(bounds) < share) <= most_failures(100, 0.1)
    # Shots that are too long nearly always find an arm, and then bound nothing.
    assert np.median(bounds) < 2 * share or passes**2 * share > 2


def test_the_shares_of_delta_that_are_spent_add_up_to_no_more_than_delta(monkeypatch):
    spent, count = Counter(), sieves.Sieve.measure
    proving, examine, identify = (
        plans.certifying,
        estimates.ArmEstimates.measure,
        elimination.q_elim,
    )

    def counted_proof(*arguments):
        planned = proving(*arguments)
        spent["proofs"] += planned.miss
        return planned

    def counted_bounds(known, radii, miss=None):
        spent["bounds"] += len(radii) * (miss or 0)
        examine(known, radii, miss)

    def counted_shots(sieve, arms, probe, shots, miss=0.0):
        spent["counts"] += miss
        count(sieve, arms, probe, shots, miss)

    def race(arms, goal, rng):
        spent["race"] += goal.delta
        return identify(arms, goal, rng)

    monkeypatch.setattr(plans, "certifying", counted_proof)
    monkeypatch.setattr(estimates.ArmEstimates, "measure", counted_bounds)
    monkeypatch.setattr(elimination, "q_elim", race)
    monkeypatch.setattr(sieves.Sieve, "measure", counted_shots)
    means = [0.9, 0.7, 0.7] + [0.68] * 40 + [0.1] * 2000
    search(means, m=2, delta=0.1, tolerance=0.002, estimator="tapered", seed=5)
    assert min(spent[step] for step in ("proofs", "bounds", "counts", "race")) > 0
    assert sum(spent.values()) == pytest.approx(0.1)


@pytest.mark.parametrize("mean", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("tolerance", [None, 0.01])
def test_a_tie_of_all_arms_ends_within_the_tolerance(mean, tolerance):
    result = search([mean] * 6, m=2, tolerance=tolerance, delta=1e-4, seed=6)
    assert result.status == "within-tolerance"
    assert result.tolerance <= (tolerance or 1e-3) * (1 + 1e-9)
    assert len(result.contenders) == 6


@pytest.mark.parametrize(("family", "counts"), [(one_good, [16, 256, 4096]), (tiers, [256, 8192])])
def test_queries_grow_about_as_the_root_of_the_number_of_arms(family, counts):
    queries = [
        np.median([search(family(count, seed), seed=seed).queries for seed in range(7)])
        for count in counts
    ]
    assert 0.4 < np.polyfit(np.log(counts), np.log(queries), 1)[0] < 0.65


@pytest.mark.parametrize(
    "options", [{}, {"method": "q-elim"}, {"noise": "any"}, {"estimator": "qpe"}]
)
def test_the_weak_route_is_that_of_separate_oracles(options):
    means = [0.2, 0.6, 0.4]
    result = best_arm(StrongOracle(means), device="exact", seed=7, **options)
    plain = qlearn.best_arm(means, device="exact", seed=7, **options)
    assert result.strong_queries == 0
    assert (result.method, result.queries_per_arm) == (plain.method, plain.queries_per_arm)


def test_auto_searches_many_arms_and_shows_no_estimate_of_those_it_never_examined():
    means = one_good(2000, 8)
    result = search(means, method="auto", delta=1e-4, seed=8)
    assert (result.arm, result.method) == (means.argmax(), "strong")
    # No method for single arms tells a gap of 0.1 in 50 queries an arm at this δ.
    assert result.queries < 50 * len(means)
    assert result.table()[-1][2] == "-"
    assert json.loads(json.dumps(result.to_dict()))["strong_queries"] == result.strong_queries
    assert result.plot().lines


def test_auto_turns_to_single_arms_when_a_search_is_refused(monkeypatch):
    refusal = Executor._refusal
    monkeypatch.setattr(
        Executor,
        "_refusal",
        lambda self, arm, shot: "Too wide." if arm == 400 else refusal(self, arm, shot),
    )
    means = [0.9] + [0.1] * 399
    result = search(means, method="auto", delta=1e-4, seed=9)
    assert (result.arm, result.strong_queries) == (0, 0)
    assert "too large" in result.notes[0]
    with pytest.raises(TooLargeError):
        search(means)


def test_searches_stay_flat_where_a_nested_one_is_refused(monkeypatch, certificates):
    refusal = Executor._refusal
    monkeypatch.setattr(
        Executor,
        "_refusal",
        lambda self, arm, shot: "Wide." if getattr(shot, "sieve", 0) else refusal(self, arm, shot),
    )
    means = tiers(1000, 12)
    assert search(means, delta=1e-4, seed=12).arm == means.argmax()
    assert certificates[-1].sieve is None


def test_auto_soon_leaves_a_crowd_to_the_race():
    means = np.random.default_rng(13).permutation(np.linspace(0.1, 0.9, 128))
    results = [search(means, method="auto", tolerance=0.01, seed=seed) for seed in range(2)]
    assert sum(each.strong_queries for each in results) < sum(each.queries for each in results) / 5


def test_a_nested_run_on_a_simulator_finds_the_lowest_and_resumes(tmp_path, certificates):
    means = 1 - tiers(1500, 14)
    options = {"rank": "lowest", "delta": 1e-4, "seed": 14, "journal": tmp_path / "run.jsonl"}
    result, again = (search(means, device="lightning.qubit", **options) for _ in range(2))
    assert certificates[-1].sieve
    assert result.arm == again.arm == means.argmin()
    assert again.replayed_queries == again.queries == result.queries


def test_a_budget_is_kept_and_a_journal_goes_on_from_it(tmp_path):
    means, path = one_good(64, 10), tmp_path / "run.jsonl"
    short = search(means, budget=1500, journal=path, seed=10)
    assert (short.status, short.tolerance) == ("out-of-budget", None)
    assert 0 < short.strong_queries < short.queries <= 1500
    whole = search(means, journal=path, seed=10)
    again = search(means, journal=path, seed=10)
    assert (whole.status, whole.replayed_queries) == ("separated", short.queries)
    assert (again.arm, again.replayed_queries) == (whole.arm, whole.queries)
    assert search(means, budget=0).queries == 0


def test_a_seed_repeats_the_run():
    assert search(one_good(50, 0), seed=11) == search(one_good(50, 0), seed=11)


def test_noise_rules_out_a_search():
    with pytest.raises(InputError, match="without noise"):
        search([0.2, 0.8], noise="decay")


def prepares_its_index():
    qml.Hadamard("i")
    coins()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([0.5], {}, "at least two"),
        ([], {}, "at least two"),
        ([0.5, 1.5], {}, "mean of arm 1"),
        ([0.5, coins], {}, "qlearn.Oracle"),
        ([0.5, qlearn.Oracle.bernoulli(0.2, device="default.qubit")], {}, "one device"),
        ([0.5, qlearn.Oracle(coins, reward=sum)], {}, "reward="),
        (coins, {"flag": "coin"}, "index="),
        (coins, {"index": ["i", "k"], "flag": "coin"}, "wires of the circuit"),
        (coins, {"index": ["i", "j"], "flag": "i"}, "outside the index"),
        (coins, {"index": ["i", "j"], "flog": "coin"}, "Did you mean 'flag'"),
        (coins, {"index": ["i", "j"], "flag": "coin", "arms": 5}, "from 2 to 4"),
        (coins, {"index": "i", "flag": "coin", "arms": ["a", "a"]}, "name of its own"),
        (prepares_its_index, {"index": ["i", "j"], "flag": "coin"}, "changes its index"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, options, message):
    with pytest.raises(InputError, match=message):
        StrongOracle(source, **options)


def test_it_cannot_be_taken_for_a_list_of_weak_oracles():
    assert not np.iterable(StrongOracle([0.1, 0.2]))


@pytest.mark.parametrize("device", ["exact", "lightning.qubit"])
@pytest.mark.parametrize("method", ["auto", "strong"])
def test_an_index_wire_that_no_gate_touches_keeps_its_place(device, method):
    def circuit():
        qml.Identity("i")
        qml.RY(0.6, "coin")
        qml.CRY(1.2, ["j", "coin"])

    oracle = StrongOracle(circuit, index=["i", "j"], flag="coin", arms=2)
    assert qlearn.best_arm(oracle, 1e-5, method, device=device, seed=0).arm == 1


@pytest.mark.parametrize(("tariff", "searches"), [("ibm.hardware", False), ("braket.forte", True)])
def test_auto_searches_only_where_jobs_are_cheap(tariff, searches):
    oracle, options = StrongOracle([0.4] * 99 + [0.5]), {"device": "exact", "seed": 1}
    auto = best_arm(oracle, tariff=tariff, **options)
    other = best_arm(oracle, method="shallow" if searches else "strong", tariff=tariff, **options)
    assert bool(auto.strong_queries) == searches
    assert auto.cost < other.cost / 2
