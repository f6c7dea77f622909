"""Packing, prices and limits, against a provider that enforces them and keeps its own bill."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
from drifting import fading_device
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fits, most_failures, setup_of

import qlearn
from qlearn import Amplified, Request, Tariff
from qlearn.backends.analytic import AnalyticBackend
from qlearn.backends.backend import JobRules, PreparedJob, SentJob
from qlearn.backends.drivers.profiles import Limits
from qlearn.base.angles import angle_of
from qlearn.base.errors import JobLostError
from qlearn.base.measurements import AtPoint
from qlearn.base.rewards import AT_SHARED_POINTS
from qlearn.execution.billing import Billing
from qlearn.execution.executor import Executor
from qlearn.execution.journal import Journal
from qlearn.execution.ledger import Ledger
from qlearn.execution.replay import Replay

IBM = Tariff(job=3.2, shot=0.00056)
BY_GATE = Tariff(one_qubit_gate=0.000164, two_qubit_gate=0.001121, least_job=25.79, least_per="job")
MEANS = [0.2, 0.5, 0.7, 0.9]


def gates(arm, measurement):
    return (
        3 + arm + getattr(measurement, "point", 0) % 3
    ) * measurement.queries, 2 * measurement.queries - 1


class Provider(AnalyticBackend):
    def __init__(self, tariff, equal_shots=True, interleaves=True, **limits):
        super().__init__(angle_of(MEANS), np.random.default_rng(0))
        self.tariff, self.limits, self.equal_shots = tariff, Limits(**limits), equal_shots
        self.all_terms = JobRules(self.limits, equal_shots, is_remote=True, interleaves=interleaves)
        self.jobs, self.results, self.bill, self.failures = [], [], 0.0, []
        self.returned = lambda shots: shots

    def terms(self, arm):
        return self.all_terms

    def prepare(self, circuits):
        def send(dispatch):
            self.results.append(self.run(circuits))
            return self.fetch(str(len(self.results) - 1), circuits)

        return PreparedJob(send)

    def fetch(self, job_id, circuits):
        def results():
            if self.failures and (failure := self.failures.pop(0)):
                raise failure
            return self.results[int(job_id)]

        return SentJob(results, job_id)

    def run(self, circuits):
        limits, tariff, shots = self.limits, self.tariff, [each.shots for each in circuits]
        assert all(limits.least_shots <= each <= limits.shots for each in shots)
        assert 0 < len(shots) <= (limits.circuits or math.inf)
        assert sum(shots) <= (limits.job_shots or math.inf)
        assert len(set(shots)) == 1 or not self.equal_shots
        assert sum(sum(gates(*each[:2])) for each in circuits) <= (limits.job_gates or math.inf)
        price = tariff.job
        for arm, measurement, each in circuits:
            one, two = gates(arm, measurement)
            assert (one + two) * each <= (limits.gate_shots or math.inf)
            price += tariff.circuit + each * (tariff.shot + tariff.query * measurement.queries)
            price += each * (one * tariff.one_qubit_gate + two * tariff.two_qubit_gate)
        self.bill += max(price, tariff.least_job)
        self.jobs.append(list(circuits))
        if isinstance(circuits[0].measurement, AtPoint):
            # A point's outcome tells which it is.
            return [{shot.point: self.returned(shots)} for _, shot, shots in circuits]
        return super().run(circuits)

    def handle(self, budget=None, max_cost=None, journal=None, seed=0, weights=None):
        billing = Billing(self, [self.tariff] * len(MEANS), gates, weights=weights)
        replay = journal and Replay(self, journal)
        ledger, rng = Ledger(len(MEANS), budget, max_cost), np.random.default_rng(seed)
        return Executor(self, ledger, billing=billing, replay=replay, rng=rng)


def plain(*shots):
    return [Request(arm, Amplified(), each) for arm, each in enumerate(shots)]


providers = st.builds(
    Provider,
    st.sampled_from([IBM, BY_GATE, Tariff(0.3, 0.08), Tariff(circuit=1, query=0.01), Tariff(5)]),
    st.booleans(),
    st.booleans(),
    shots=st.sampled_from([2000, 10_000]),
    least_shots=st.sampled_from([1, 100]),
    circuits=st.sampled_from([None, 1, 3, 5, 100]),
    job_shots=st.sampled_from([None, 20_000]),
    job_gates=st.sampled_from([None, 100, 1000]),
    gate_shots=st.sampled_from([None, 50_000]),
)
batches = st.lists(
    st.builds(
        Request,
        st.integers(0, 3),
        st.builds(Amplified, st.integers(1, 9)),
        st.integers(1, 30_000),
    ),
    min_size=1,
    max_size=6,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(providers, batches)
def test_any_batch_runs_within_the_limits_at_the_price_foretold(provider, requests):
    arms = provider.handle()
    price = arms.price(requests)
    outcomes = arms.measure(requests)
    assert [sum(each.values()) for each in outcomes] == [each.shots for each in requests]
    assert (arms.cost, price) == pytest.approx((provider.bill, provider.bill), rel=1e-12)
    sent = [circuit for job in provider.jobs for circuit in job]
    assert (arms.jobs, arms.shots, arms.spent) == (
        len(provider.jobs),
        sum(each.shots for each in sent),
        sum(each.queries for each in sent),
    )


@settings(max_examples=100, deadline=None, derandomize=True)
@given(providers, batches, st.integers(0, 10**5), st.floats(0, 300))
def test_what_is_affordable_can_be_paid_and_wastes_no_shot(provider, requests, budget, max_cost):
    arms = provider.handle(budget, max_cost)
    if kept := arms.affordable(requests):
        arms.measure(kept)
        assert [each[:2] for each in kept] == [each[:2] for each in requests[: len(kept)]]
        assert arms.spent == sum(each.queries for each in kept) <= budget
        assert provider.bill <= max_cost * (1 + 1e-12)
    else:
        with pytest.raises(qlearn.OutOfBudgetError):
            arms.measure([requests[0]._replace(shots=1)])
        assert not provider.jobs


def test_unequal_shots_share_one_job_where_jobs_are_dear_and_not_where_shots_are():
    dear_jobs, dear_circuits = Provider(IBM), Provider(Tariff(job=0.01, circuit=1, shot=1))
    for provider in (dear_jobs, dear_circuits):
        provider.handle().measure(plain(997, 211, 430))
    assert (len(dear_jobs.jobs), len(dear_circuits.jobs)) == (1, 3)
    assert dear_jobs.bill < 3.2 + 1.1 * 0.00056 * 1638


def test_jobs_of_one_batch_treat_all_arms_alike():
    provider = Provider(IBM, shots=1000, circuits=10)
    provider.handle().measure(plain(*[5000] * 4))
    assert len(provider.jobs) == 3
    assert all(len(set(Counter(each.arm for each in job).values())) == 1 for job in provider.jobs)
    assert all(len({each.arm for each in job}) == 4 for job in provider.jobs)


def exposures(job, drift):
    """For each kind of circuit, the average of the drift over its shots."""
    kinds = np.repeat(
        [2 * each.arm + each.measurement.queries for each in job.circuits],
        [each.shots for each in job.circuits],
    )
    levels = drift(np.linspace(0, 1, len(kinds)))
    return np.array([levels[kinds == kind].mean() for kind in np.unique(kinds)])


def drifting(tariff=IBM, equal_shots=True, **limits):
    return Billing(Provider(tariff, equal_shots, False, **limits), [tariff] * len(MEANS), gates)


@pytest.mark.parametrize("equal_shots", [True, False])
@pytest.mark.parametrize("tariff", [IBM, Tariff(circuit=1, shot=1), None])
@pytest.mark.parametrize("shots", [(1000, 1000), (8, 8, 8), (6000, 2000, 400, 2000), (50_000,) * 4])
def test_a_linear_drift_within_a_job_moves_all_arms_alike(shots, tariff, equal_shots):
    billing = drifting(tariff, equal_shots, shots=4000, circuits=20)
    planned = billing.batches(plain(*shots))[0]
    for seed in range(5):
        batch = billing.shuffled(planned, np.random.default_rng(seed))
        assert Counter(batch.pieces) == Counter(planned.pieces)
        assert batch.spending == pytest.approx(planned.spending)
        for job in batch.jobs:
            assert exposures(job, lambda time: time) == pytest.approx(0.5)


def test_any_drift_is_shared_to_an_eighth_and_favours_no_arm():
    billing, rng, draws = drifting(), np.random.default_rng(0), 400
    planned = billing.batches(plain(999, 999, 999))[0]
    ahead = []
    for _ in range(draws):
        (job,) = billing.shuffled(planned, rng).jobs
        step = rng.random()
        assert np.ptp(exposures(job, lambda time, step=step: time > step)) <= 1 / 8 + 1e-9
        ahead.append(exposures(job, lambda time: np.exp(-20 * time)).argmax())
    assert np.bincount(ahead).max() <= most_failures(draws, 1 / 3)


def test_plans_see_the_fees_and_the_room_that_spreading_takes():
    billing = drifting(Tariff(circuit=1, shot=0.01), circuits=100, least_shots=10)
    assert billing.batches(plain(500, 500))[0].spending.cost == 4 + 10
    assert billing.batches(plain(500))[0].spending.cost == 1 + 5
    assert billing.prices(0, False).circuit == 2
    assert (billing.circuit_limit(0), billing.shot_limits(0)[0]) == (50, 20)


def test_spreading_adds_no_shot_to_a_plan_without_prices():
    for equal_shots in True, False:
        (batch,) = drifting(None, equal_shots).batches(plain(1, 7, 203, 1001))
        assert batch.spending.queries == 1212


@pytest.mark.parametrize(
    ("least_per", "cost", "ceiling"), [("", 1, 3), ("job", 1, 1), ("circuit", 3, 3)]
)
def test_the_ceiling_takes_an_unknown_least_price_for_each_circuit(least_per, cost, ceiling):
    tariff = replace(BY_GATE, least_per=least_per)
    (batch,) = Billing(Provider(tariff), [tariff] * 4, gates).batches(plain(10, 10, 10))
    assert (batch.spending.cost, batch.ceiling) == pytest.approx((25.79 * cost, 25.79 * ceiling))


def test_time_has_a_price_so_that_depth_is_not_free():
    def seconds(arm, measurement):
        assert measurement.queries < 100, "A deep circuit would take long to build."
        return 1e-3 + 1e-4 * measurement.queries

    tariff = Tariff(second=2)
    billing = Billing(Provider(tariff), [tariff], gates, seconds)
    assert billing.prices(0, True)[2:4] == pytest.approx((2e-3, 2e-4))
    (batch,) = billing.batches([Request(0, Amplified(47_001), 10)])
    assert batch.spending.cost == pytest.approx(20 * 4.7011)
    assert batch.ceiling == 2 * 48


def test_shots_that_the_least_price_covers_are_taken():
    arms = Provider(BY_GATE, least_shots=100).handle()
    (request,) = arms.affordable(plain(10))
    assert request.shots == int(25.79 / (3 * 0.000164 + 0.001121))


def test_a_single_shot_taken_from_a_hundred_has_the_law_of_one_shot():
    provider, runs = Provider(IBM, least_shots=100), 400
    arms = provider.handle()
    ones = sum(arms.measure(plain(1))[0].get(1, 0) for _ in range(runs))
    assert runs - most_failures(runs, 0.8) <= ones <= most_failures(runs, 0.2)


@pytest.fixture
def call(tmp_path):
    def measure(provider, *batches, **limits):
        journal = Journal(tmp_path / "j", {"run": {}, "entropy": 0})
        try:
            arms = provider.handle(journal=journal, **limits)
            return [arms.measure(batch) for batch in batches], journal.paid.cost
        finally:
            journal.close()

    return measure


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), qlearn.DeviceError("timed out")])
def test_jobs_that_were_sent_and_not_read_are_fetched(call, failure):
    provider, work = Provider(IBM, circuits=1), [plain(50, 50, 50), plain(70, 70)]
    provider.failures = [None, failure]
    with pytest.raises(type(failure)):
        call(provider, *work)
    assert len(provider.jobs) == 3
    outcomes, cost = call(provider, *work)
    assert outcomes == [[job[0] for job in provider.results[at]] for at in np.s_[:3, 3:]]
    assert (len(provider.jobs), cost) == (5, pytest.approx(provider.bill))


def test_a_job_that_failed_is_paid_for_and_sent_again_only_within_max_cost(call):
    provider = Provider(IBM)
    provider.failures = [KeyboardInterrupt(), JobLostError("cancelled")]
    with pytest.raises(KeyboardInterrupt):
        call(provider, plain(50, 50), max_cost=5)
    for _ in range(2):
        with pytest.raises(qlearn.OutOfBudgetError, match=r"max_cost leaves 1\.74.*were lost"):
            call(provider, plain(50, 50), max_cost=5)
    _, cost = call(provider, plain(50, 50), max_cost=7)
    assert (len(provider.jobs), cost) == (2, pytest.approx(provider.bill))


def mixtures(points):
    weights = np.arange(1, points + 1)
    return dict.fromkeys(range(2), weights / weights.sum())


def at_shared_points(shots):
    return [Request(arm, AT_SHARED_POINTS, shots) for arm in range(2)]


class TestMixtures:
    @settings(max_examples=60)
    @given(
        providers, st.integers(1, 30), st.integers(1, 3000), st.floats(0, 3000), st.integers(0, 99)
    )
    def test_what_is_affordable_is_paid_on_any_draw(self, provider, points, shots, max_cost, seed):
        arms = provider.handle(max_cost=max_cost, seed=seed, weights=mixtures(points))
        if kept := arms.affordable(at_shared_points(shots)):
            outcomes = arms.measure(kept)
            assert outcomes == outcomes[:1] * len(kept)
            assert sum(outcomes[0].values()) == kept[0].shots
            assert arms.cost == pytest.approx(provider.bill)
            assert provider.bill <= max_cost

    def test_each_job_has_both_arms_at_its_points(self):
        provider, weights = Provider(IBM, circuits=4, equal_shots=False), mixtures(6)
        # It loses shots, and the heavy points' most.
        provider.returned = lambda shots: min(shots, 300)
        first, second = provider.handle(weights=weights).measure(at_shared_points(3000))
        assert first == second
        assert (sum(first.values()), fits(first, weights[0])) == (3000, True)
        for job in provider.jobs:
            assert set(Counter(each.measurement.point for each in job).values()) == {2}

    def test_a_repeated_call_draws_the_points_that_it_paid_for(self, call):
        provider, work = Provider(IBM, circuits=4), [at_shared_points(50), at_shared_points(50)]
        (first, second), cost = call(provider, *work, weights=mixtures(6))
        assert first != second
        assert call(provider, *work, weights=mixtures(6)) == ([first, second], cost)
        assert cost == pytest.approx(provider.bill)

    def test_part_of_a_round_is_no_evidence_until_it_is_finished(self, call, tmp_path):
        provider, asked = Provider(IBM, circuits=4, equal_shots=False), at_shared_points(500)
        provider.failures = [JobLostError("cancelled")]
        with pytest.raises(JobLostError):
            call(provider, asked, weights=mixtures(6))

        def resumed(max_cost):
            with closing(Journal(tmp_path / "j", {})) as journal:
                arms = provider.handle(None, max_cost, journal, weights=mixtures(6))
                return arms.stored_job(asked, lambda request: True)

        assert (resumed(provider.bill + 1).requests, len(provider.jobs)) == ([], 3)
        # The job that is sent again comes back short, so that it takes one more.
        provider.returned = lambda shots: min(shots, 40)
        for job in resumed(None), resumed(None):
            assert (job.requests, job.counts[0], len(provider.jobs)) == (asked, job.counts[1], 5)


def test_a_replay_chooses_the_same_shots_from_a_padded_circuit(call):
    provider = Provider(IBM, least_shots=100)
    assert call(provider, plain(5, 30), plain(7)) == call(provider, plain(5, 30), plain(7))
    assert len(provider.jobs) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tariff": {"job": -1}}, "job must be a number of at least 0"),
        ({"tariff": {"jobs": 1}}, "Did you mean 'job'"),
        ({"tariff": {}}, "above zero"),
        ({"tariff": 3.2}, "must be a qlearn.Tariff"),
        ({"tariff": "default.qubit"}, "has no \\[tariff\\]"),
        ({"max_cost": 5}, "needs prices"),
        ({"tariff": IBM, "max_cost": math.nan}, "max_cost must be"),
    ],
)
def test_bad_prices_are_refused(arguments, message):
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.best_arm(MEANS, device="exact", **arguments)


def test_a_profile_gives_the_tariff_and_max_cost_stands_in_for_the_budget(tmp_path):
    profile = tmp_path / "p.toml"
    profile.write_text(
        'plugin = "default.qubit"\n[Tariff]\nJob = 2\nshot = 0.01\nunit = "EUR"\ndate = 2026-12-01'
    )
    options = {"device": profile, "journal": tmp_path / "j", "seed": 0}
    with pytest.raises(qlearn.InputError, match="or max_cost"):
        qlearn.best_arm([0.5, 0.501], **options)
    result = qlearn.best_arm([0.5, 0.501], max_cost=15, **options)
    assert result.status == "out-of-budget"
    assert 0 < result.cost == pytest.approx(2 * result.jobs + 0.01 * result.shots)
    assert result.cost <= 15
    assert f"Cost {result.cost:.2f} EUR" in str(result)


@pytest.mark.parametrize("curve", [lambda time: time, lambda time: (2 * time - 1) ** 2])
def test_a_signal_that_fades_within_each_job_does_not_rank_the_arms(curve):
    """With one arm after the other, the first would lead by 0.01 on the line."""
    device, runs = fading_device(0.06, curve), 6
    results = [qlearn.best_arm([0.5, 0.505], device=device, seed=seed) for seed in range(runs)]
    assert {result.status for result in results} == {"separated"}
    assert sum(result.arm == 0 for result in results) <= most_failures(runs, 0.05)


def test_an_observable_is_planned_at_the_price_of_its_plain_run():
    chain = sum(qml.X(at) @ qml.X(at + 1) + qml.Z(at) for at in range(3))
    oracle = qlearn.Oracle(lambda: qml.CNOT([0, 1]), reward=chain)
    setup = setup_of([oracle], "default.qubit", "any", tariff=Tariff(two_qubit_gate=1))
    with setup.open({}) as session:
        assert session.arms.prices(0).shot == 1
