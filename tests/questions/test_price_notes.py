"""A cost that no machine would honour says so."""

import pennylane as qml
import pytest
from support import setup_of

import qlearn
from qlearn import Amplified, Request
from qlearn.questions.price_notes import price_notes


def notes(arm, queries, device="exact", **options):
    circuits = [Request(0, Amplified(1)), Request(0, Amplified(queries))]
    return " ".join(price_notes(setup_of([arm], device, **options), circuits))


def chain(wires):
    return qlearn.Oracle(lambda: [qml.CNOT([at, at + 1]) for at in range(wires - 1)], flag=0)


@pytest.mark.parametrize(
    ("tariff", "name"),
    [("braket.hardware", "braket.hardware"), (qlearn.Tariff(3.2, 0.00056), "the best machine")],
)
def test_a_shot_that_outlasts_the_signal_is_beyond_the_machine(tariff, name):
    assert f"47,001 queries, which is beyond {name}" in notes(0.5, 47_001, tariff=tariff)
    assert not notes(0.5, 51, tariff=tariff)


def test_an_oracles_own_gates_and_qubits_count():
    assert "about 100 two-qubit gates" in notes(chain(5), 51, tariff="braket.hardware")
    assert "it has 20 qubits" in notes(chain(21), 3, "default.qubit", tariff="braket.hardware")


def test_a_run_without_prices_or_without_the_claim_of_no_noise_has_no_note():
    assert not notes(0.5, 47_001)
    assert not notes(0.5, 47_001, tariff="braket.hardware", noise="decay")


def test_a_limit_that_allows_for_an_unknown_least_price_says_so(tmp_path):
    path = tmp_path / "remote.toml"
    path.write_text('plugin = "default.qubit"\n[tariff]\nshot = 1\nleast_job = 9')
    assert "9.00 for every circuit" in notes(0.5, 1, path, max_cost=50)
    assert not notes(0.5, 1, path, budget=50)
    known = qlearn.Tariff(shot=1, least_job=9, least_per="Job")
    assert not notes(0.5, 1, path, max_cost=50, tariff=known)
