import json

import pytest
from support import most_failures, shuffled

import qlearn
from qlearn.instances import INSTANCES
from qlearn.methods import registry
from qlearn.questions.likeliest_best import likeliest_best

METHODS = registry.FIXED_BUDGET.names()


def run(means, budget, method="auto", **options):
    return likeliest_best(means, budget, method, **{"device": "exact", "seed": 0} | options)


@pytest.mark.parametrize("method", METHODS)
class TestContract:
    def test_it_finds_the_best_and_spends_nearly_all(self, method):
        means = shuffled([0.5, 0.499, 0.3, 0.1, 0], 1)
        result = run(means, 5000, method)
        assert means[result.arm] > 0.4
        assert 4900 <= result.queries == sum(result.queries_per_arm.values()) <= 5000
        assert result.estimates[result.arm] == pytest.approx(0.5, abs=0.1)

    @pytest.mark.parametrize("budget", [7, 8, 15, 16, 50])
    def test_a_small_budget_is_kept(self, method, budget):
        result = run([0, 0, 0, 0, 1, 0, 0], budget, method)
        assert result.queries <= budget
        assert result.arm == 4

    def test_a_seed_repeats_the_run_on_a_device(self, method):
        first, second = (run([0.2, 0.8], 60, method, device="lightning.qubit") for _ in range(2))
        assert first == second


def test_the_quantum_method_errs_rarely_where_halving_errs_often():
    runs, wrong = 100, dict.fromkeys(["shallow", "sequential-halving"], 0)
    for method in wrong:
        for seed in range(runs):
            means = shuffled(INSTANCES["setting 3"], seed)
            wrong[method] += means[run(means, 1000, method, seed=seed).arm] != 0.5
    # Halving errs in a third of such runs, so it too fails here with probability below 1e-4.
    assert wrong["shallow"] <= most_failures(runs, 0.05) <= wrong["sequential-halving"]


def test_a_budget_that_is_not_needed_is_saved():
    assert run([0.1, 0.9], 10**9).queries < 1000


def test_noise_chooses_plain_runs():
    assert run([0.2, 0.8], 50, noise="any").method == "top-two"
    with pytest.raises(qlearn.InputError, match="confidently wrong"):
        run([0.2, 0.8], 50, "shallow", noise="any")


def test_a_journal_is_not_paid_twice(tmp_path):
    first, again = (run([0.4, 0.5], 300, journal=tmp_path / "run.jsonl") for _ in range(2))
    assert (again.estimates, again.replayed_queries) == (first.estimates, 300)


@pytest.mark.parametrize(
    ("means", "budget", "method", "message"),
    [
        ([0.5], 10, "auto", "nothing to decide"),
        ([0.5, 0.4, 0.3], 2, "auto", "each of 3 arms"),
        ([0.5, 0.4], None, "auto", "Say how much to spend"),
        ([0.5, 0.4], 1e30, "auto", "budget must be"),
        ([0.5, 0.4], 10, "halving", "Unknown method"),
    ],
)
def test_bad_input_is_refused(means, budget, method, message):
    with pytest.raises(qlearn.InputError, match=message):
        run(means, budget, method)


def test_the_command(cli, tmp_path):
    arguments = "likeliest-best", "--means", "0.1,0.9", "--budget", 100, "--device", "exact"
    assert "highest mean is arm 1" in cli(*arguments, "--plot", tmp_path / "p.png").out
    assert (tmp_path / "p.png").stat().st_size > 1000
    assert json.loads(cli(*arguments, "--json").out)["arm"] == 1
    assert "--means" in cli("likeliest-best", "--budget", 100).err
