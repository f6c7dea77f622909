"""Samplers, mixtures, and races that are told values."""

import json

import numpy as np
import pennylane as qml
import pytest
from support import fits, most_failures, needs, setup_of

import qlearn
from qlearn import Amplified, InputError, Oracle, Race, Request, Tariff
from qlearn.base.errors import QlearnError
from qlearn.base.rewards import AT_SHARED_POINTS, Rotated
from qlearn.methods.paired.points import _joint_levels


def normal(mean, deviation=0.02):
    return Oracle.from_sampler(lambda shots, rng: rng.normal(mean, deviation, shots), (-1, 1))


def coin(chance):
    return Oracle.from_sampler(lambda shots, rng: rng.random(shots) < chance)


class TestSampler:
    def test_rounding_keeps_the_mean_of_a_value_between_levels(self):
        sampler = Oracle.from_sampler(list, (0, 4095)).source
        counts = sampler.levels(np.full(10**5, 7.3), "", np.random.default_rng(0))
        assert counts.keys() == {7, 8}
        assert fits({level - 7: count for level, count in counts.items()}, [0.7, 0.3])
        assert sampler.levels([0, 4095], "", np.random.default_rng(0)) == {0: 1, 4095: 1}

    def test_it_pays_for_its_real_variance(self):
        narrow, wide = (qlearn.estimate(normal(0.1, each), 0.004, seed=0) for each in (0.01, 0.15))
        # By the range alone, it would take 240,000. A run that misses its horizon takes 2.5 times.
        assert narrow.shots < wide.shots < 4 * (1.96 * 0.15 / 0.004) ** 2

    def test_intervals_cover_a_heavy_tail(self):
        def spikes(shots, rng):
            return rng.uniform(0, 0.1, shots) + 0.9 * (rng.random(shots) < 0.01)

        runs = [qlearn.estimate(Oracle.from_sampler(spikes), 0.01, 0.2, seed=s) for s in range(30)]
        misses = sum(not run.interval[0] <= 0.059 <= run.interval[1] for run in runs)
        assert misses <= most_failures(30, 0.2)

    def test_every_value_is_charged_and_journalled(self, tmp_path, monkeypatch):
        calls, path = [], tmp_path / "run.jsonl"

        def counting(shots, rng):
            calls.append(shots)
            return rng.random(shots)

        def run(**options):
            arms = [Oracle.from_sampler(counting, name="lab"), coin(0.45)]
            return qlearn.best_arm(arms, tariff=Tariff(shot=0.01), journal=path, seed=1, **options)

        short = run(budget=300)
        assert (short.status, short.queries_per_arm[0]) == ("out-of-budget", sum(calls))
        whole = run()
        assert (whole.arm, whole.replayed_queries) == (0, short.queries)
        assert whole.queries_per_arm[0] == sum(calls)
        assert whole.cost == pytest.approx(0.01 * whole.shots)
        with pytest.raises(InputError, match="other oracles"):
            qlearn.best_arm([coin(0.5), coin(0.45)], journal=path, seed=1)

    @pytest.mark.parametrize("device", [None, "exact"])
    def test_it_races_circuits_and_means(self, device):
        arms = {"sampler": coin(0.5), "circuit": Oracle(qml.RY(2.0, 0), flag=0), "mean": 0.3}
        assert qlearn.best_arm(arms, delta=1e-6, device=device, seed=0).arm == "circuit"
        assert qlearn.likeliest_best(arms, 2000, rank="lowest", device=device, seed=0).arm == "mean"

    @pytest.mark.parametrize(
        ("function", "message"),
        [
            (lambda shots, rng: np.full(shots, 1.5), "include 1.5"),
            (lambda shots, rng: np.full(shots, np.nan), "include nan"),
            (lambda shots, rng: np.zeros(shots - 1), "Return one for each shot"),
            (lambda shots, rng: np.zeros((shots, 2)), "flat array"),
            (lambda shots, rng: ["1"] * shots, "real numbers"),
            (lambda shots, rng: 0.5, "real numbers"),
        ],
    )
    def test_bad_values_are_refused(self, function, message):
        with pytest.raises(InputError, match=message):
            qlearn.estimate(Oracle.from_sampler(function))

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            (lambda: Oracle.from_sampler(list, (1, 0)), "lowest value first"),
            (lambda: qlearn.estimate(coin(0.5), device="default.qubit"), "Leave out device"),
            (lambda: qlearn.estimate(coin(0.5), mitigate=True), "no inverse: it is a sampler"),
            (lambda: qlearn.templates.ApplyOracle(coin(0.5)), "no inverse: it is a sampler"),
            (lambda: Race([coin(0.5), coin(0.4)]), "Give names and reward_range"),
        ],
    )
    def test_what_needs_a_circuit_is_refused(self, call, message):
        with pytest.raises(QlearnError, match=message):
            call()

    @pytest.mark.parametrize(
        ("kind", "name", "setting", "column"),
        [
            ("threshold", "arms", "threshold = 0.5", "correct"),
            ("estimation", "one", "relative = 0.3", "covered"),
        ],
    )
    def test_a_study_runs_it_and_gives_no_score(self, kind, name, setting, column, tmp_path, cli):
        (tmp_path / "lab.py").write_text(
            "import qlearn\n"
            "one = qlearn.Oracle.from_sampler(lambda shots, rng: rng.random(shots) < 0.9)\n"
            "arms = [one, 0.1]\n"
        )
        (study := tmp_path / "study.toml").write_text(
            f'version = 1\nkind = "{kind}"\ninstances = ["lab.py:{name}"]\nmethods = ["auto"]\n'
            f"trials = 1\n[settings]\n{setting}\n"
        )
        ran = cli("run", study, "--workers", 0)
        header, row = (line.split() for line in ran.out.splitlines()[:2])
        found = dict(zip(header, row, strict=True))
        assert (ran.code, found[column], found["queries"].isdigit()) == (0, "-", True)

    @needs("stim")
    def test_a_stim_memory_experiment(self):
        import stim

        def memory(error):
            circuit = stim.Circuit(f"X_ERROR({error}) 0 1 2\nM 0 1 2")

            def fails(shots, rng):
                return (
                    circuit.compile_sampler(seed=int(rng.integers(2**63))).sample(shots).sum(1) > 1
                )

            return Oracle.from_sampler(fails)

        lower, upper = qlearn.estimate(memory(0.1), 0.005, 1e-6, seed=0).interval
        assert lower <= 3 * 0.1**2 * 0.9 + 0.1**3 <= upper
        assert qlearn.best_arm([memory(0.12), memory(0.1)], 1e-6, rank="lowest", seed=0).arm == 1


def classifiers(gaps, points=40):
    """Most points are easy for all or hard for all."""
    chances = np.where(np.arange(points) % 3, 0.97, 0.08)
    return [Oracle.mixture(chances - gap) for gap in gaps]


class TestMixture:
    @pytest.mark.parametrize(
        ("device", "shortcut"),
        [("exact", True), ("lightning.qubit", True), ("default.qubit", False)],
    )
    def test_its_mean_is_the_weighted_one(self, device, shortcut):
        def entangled(angle):
            return qml.tape.QuantumScript([qml.RY(angle, 0), qml.CNOT([0, 1]), qml.RX(0.7, 1)])

        angles, weights = np.array([0.3, 1.2, 2.9]), [1, 0, 3]
        terms = qml.X(0) @ qml.X(1) + 0.5 * qml.Z(0) - 2 * qml.Z(0) @ qml.Y(1) + 0.3 * qml.I(0)
        for members, means in (
            ([Oracle(qml.RY(each, 0), flag=0) for each in angles], np.sin(angles / 2) ** 2),
            (
                [Oracle(qml.RY(each, 0), reward=(1 + each) * qml.Z(0)) for each in angles],
                (1 + angles) * np.cos(angles),
            ),
            (
                [Oracle(entangled(each), reward=terms) for each in angles],
                np.sin(angles) + 0.5 * np.cos(angles) + 2 * np.sin(0.7) + 0.3,
            ),
        ):
            oracle, mean = Oracle.mixture(members, weights), np.average(means, weights=weights)
            setup, shots = setup_of([oracle], device, shortcut=shortcut), 20_000
            assert setup.true_means() == pytest.approx([mean])
            kinds = Rotated((), oracle.observable.wires), Amplified(1)
            with setup.open({}) as session:
                levels, coins = session.arms.measure([Request(0, each, shots) for each in kinds])
            values, (low, high) = (
                np.repeat(oracle.rewards[[*levels]], [*levels.values()]),
                setup.arm_set.scale,
            )
            assert abs(values.mean() - mean) < 4.5 * values.std() / shots**0.5
            assert fits(coins, np.array([high - mean, mean - low]) / (high - low))

    def test_a_point_whose_terms_cancel_keeps_its_weight(self):
        rewards = qml.X(0) - qml.X(0) + 0.5 * qml.I(0), qml.X(0) + qml.Z(0)
        oracle = Oracle.mixture([Oracle(qml.RY(0.7, 0), reward=each) for each in rewards])
        found = qlearn.estimate(oracle, 0.05, delta=1e-6, device="exact", seed=0)
        assert found.value == pytest.approx((0.5 + np.sin(0.7) + np.cos(0.7)) / 2, abs=0.05)

    def test_each_point_runs_on_the_wires_that_it_names(self):
        noise = qml.NoiseModel({qml.noise.wires_in([2]): qml.noise.partial_wires(qml.BitFlip, 1.0)})
        device = qml.add_noise(qml.device("default.mixed", wires=3), noise)
        points = [Oracle(qml.RZ(0.1, wire), flag=wire) for wire in (0, 2)]
        setup = setup_of([Oracle.mixture(points, [3, 1])], device)
        assert setup.true_means() == pytest.approx([0.25])

    def test_points_are_shared_within_a_job_and_only_on_request(self):
        twins = [Oracle.mixture([0.0, 1.0] * 20) for _ in range(2)]
        with setup_of(twins, "exact").open({}) as session:
            first, second, (one, other) = (
                session.arms.measure([Request(arm, shot, 10**5) for arm in (0, 1)])
                for shot in (AT_SHARED_POINTS, AT_SHARED_POINTS, Rotated((), (0,)))
            )
        assert first[0] == first[1] != second[0]
        assert one != other

    def test_matched_runs_have_the_law_of_joint_shots(self):
        rng, chances = np.random.default_rng(0), np.array([[0.9, 0.2], [0.6, 0.1]])
        points = rng.integers(2, size=20_000)
        outcomes = 2 * points + (rng.random((2, len(points))) < chances[:, points])
        counts = [dict(enumerate(np.bincount(each).tolist())) for each in outcomes]
        levels, times = _joint_levels(counts, 2, rng)
        laws = np.stack([1 - chances, chances], axis=-1)
        law = np.einsum("pi,pj->ij", *laws).ravel() / 2
        assert fits(dict(enumerate(np.bincount(levels @ [2, 1], times).astype(int).tolist())), law)

    def test_a_race_gains_from_shared_points(self):
        shared = classifiers([0.0, 0.02, 0.03])
        means = list(setup_of(shared, "exact").true_means())

        def shots(arms):
            options = {"device": "exact", "method": "paired"}
            return np.mean([qlearn.best_arm(arms, seed=s, **options).shots for s in range(4)])

        assert shots(shared) < 0.5 * shots(means)

    def test_a_race_on_shared_points_keeps_its_error_rate(self):
        gaps, wrong, missed = np.array([0.0, 0.04, 0.08]), 0, 0
        arms = classifiers(gaps, 6)
        means = setup_of(arms, "exact").true_means()
        for seed in range(20):
            order = np.random.default_rng(seed).permutation(3).tolist()
            run = qlearn.best_arm({at: arms[at] for at in order}, 0.2, device="exact", seed=seed)
            wrong += run.arm != 0
            missed += any(not low <= means[at] <= high for at, (low, high) in run.intervals.items())
        assert max(wrong, missed) <= most_failures(20, 0.2)

    def test_a_race_on_shared_points_resumes(self, tmp_path):
        def run(**options):
            arms, path = classifiers([0.03, 0.0, 0.02]), tmp_path / "run.jsonl"
            return qlearn.top_arms(arms, 2, device="exact", journal=path, seed=0, **options)

        short, whole = run(budget=1001), run()
        assert (short.status, whole.replayed_queries) == ("out-of-budget", short.queries)
        assert set(whole.arms) == {1, 2}
        assert qlearn.load_journal(tmp_path / "run.jsonl").shots == whole.shots

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            (lambda: Oracle.mixture([]), "at least one"),
            (lambda: Oracle.mixture([0.1, 0.2], [1]), "one number for each"),
            (lambda: Oracle.mixture([0.1, 0.2], [1, -1]), "weight"),
            (lambda: Oracle.mixture([coin(0.5)]), "no one circuit"),
            (lambda: Race([Oracle.mixture([0.1])] * 2), "Give names and reward_range"),
        ],
    )
    def test_refusals(self, call, message):
        with pytest.raises(InputError, match=message):
            call()


class TestRaceOfValues:
    def test_it_keeps_its_error_rate_under_drift(self):
        wrong = 0
        for seed in range(30):
            rng, best = np.random.default_rng(seed), "ab"[seed % 2]
            race = Race(["a", "b"], delta=0.2, reward_range=(-20, 20))
            while job := race.ask():
                drift = rng.uniform(-5, 5)
                race.tell({a: rng.normal(drift + 0.5 * (a == best), 1, n) for a, n in job.items()})
            wrong += race.result.arm != best
        assert wrong <= most_failures(30, 0.2)

    def test_it_is_saved_whole_and_refuses_a_repeat(self, tmp_path):
        race, rng = Race(["a", "b"], reward_range=(0, 10)), np.random.default_rng(0)
        job = {"a": rng.uniform(0, 8, 50), "b": list(rng.uniform(1, 9, 50))}
        race.tell(job)
        race.save(path := tmp_path / "race.json")
        loaded = Race.load(path)
        assert json.loads(path.read_text())["version"] == 2
        assert (loaded.result.intervals, loaded.ask()) == (race.result.intervals, race.ask())
        assert race.result.estimates["a"] == pytest.approx(job["a"].mean(), abs=10 / 4095)
        with pytest.raises(InputError, match="repeats"):
            loaded.tell(job)

    @pytest.mark.parametrize(
        ("values", "message"),
        [([1, 11], "include 11"), ((4, 10), "successes, shots"), ({1: 2}, "list")],
    )
    def test_bad_values_add_nothing(self, values, message):
        race = Race(["a", "b"], reward_range=(0, 10))
        with pytest.raises(InputError, match=message):
            race.tell({"a": [1.0, 2.0], "b": values})
        assert race.result.shots == 0
