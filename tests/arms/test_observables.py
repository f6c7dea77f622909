"""Observables as rewards, through the public calls and on devices."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
from devices_under_test import DEVICES
from molecules import h2
from scipy import sparse
from support import ENTANGLED_WIRES, entangled, fits, needs, setup_of

import qlearn
from qlearn.base.measurements import Amplified, Request

# Small enough that a seed cannot matter.
SURE = 1e-5
MIXED = 0.7 * qml.X("a") @ qml.Y(5) - 0.4 * qml.Z("b") + 0.2 * qml.Y("a") @ qml.X("idle") + 1.5


def node(circuit, observable, device="default.qubit"):
    def energy():
        circuit()
        return qml.expval(observable)

    return qml.QNode(energy, qml.device(device) if isinstance(device, str) else device)


def hermitian(wires, seed=0):
    matrix = np.random.default_rng(seed).normal(size=(2**wires, 2**wires, 2)) @ [1, 1j]
    return (matrix + matrix.conj().T) / 2 ** (1 + wires / 2)


def tilted(angle, wire=0):
    return node(partial(qml.RY, angle, wire), qml.X(wire) + 0.5 * qml.Z(wire))


OBSERVABLES = {
    "sum": MIXED,
    "hamiltonian": qml.Hamiltonian([0.5, -1.0], [qml.Y(5), qml.X("b") @ qml.X("a")]),
    "hermitian": qml.Hermitian(hermitian(2), ["b", "a"]) @ qml.X(5) - qml.Hadamard("a"),
    "projector": qml.Projector(np.array([1, 1j, 0, 1]) / np.sqrt(3), [5, "a"]),
    "sparse": qml.SparseHamiltonian(sparse.csr_matrix(hermitian(2)), ["a", 5]),
    "tiny units": 1e-10 * qml.Hermitian(hermitian(1), "a"),
    "dense": qml.Hermitian(hermitian(8), [*"cdefg", *ENTANGLED_WIRES]),
}


@pytest.mark.parametrize("method", ["classical", "auto"])
@pytest.mark.parametrize("name", OBSERVABLES)
def test_an_estimate_holds_pennylanes_expectation(name, method):
    circuit, epsilon = node(entangled, OBSERVABLES[name]), 1e-12 if name == "tiny units" else 0.01
    lower, upper = qlearn.estimate(circuit, epsilon, SURE, method, seed=0).interval
    assert lower <= circuit() <= upper <= lower + 2.0001 * epsilon


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_block_encoding_has_the_law_of_the_scaled_mean(depth):
    arms = [qlearn.Oracle(entangled, reward=MIXED), qlearn.Oracle(entangled, reward=-qml.X(5))]
    setup = setup_of(arms, "lightning.qubit", shortcut=False)
    assert setup.arm_set.scale == pytest.approx((-1, 2.8))
    share = (node(entangled, MIXED)() + 1) / 3.8
    with setup.open({}) as session:
        (counts,) = session.arms.measure([Request(0, Amplified(depth), 20_000)])
    assert fits(counts, Amplified(depth).law(np.arcsin(np.sqrt(share))))


def test_the_oracles_own_qnode_runs_the_block_encoding():
    oracle = qlearn.Oracle(entangled, reward=MIXED)
    low, high = oracle.reward_range
    assert low + (high - low) * oracle.qnode()()[0] == pytest.approx(node(entangled, MIXED)())


@pytest.mark.parametrize("device", DEVICES)
def test_the_lowest_energy_of_hydrogen_is_found_on_every_device(device):
    molecule = h2()
    angles = (-0.6, 0.9, 0.22, -0.2)
    arms = {each: node(molecule.ansatz([0], [each]), molecule.hamiltonian) for each in angles}
    result = qlearn.best_arm(arms, rank="lowest", device=device, seed=0, delta=1e-3)
    assert (result.arm, result.status) == (0.22, "separated")


@pytest.mark.parametrize("device", ["default.qubit", "noisy.mixed", DEVICES[3], DEVICES[5]])
def test_plain_runs_on_a_device_read_each_basis(device):
    observable = MIXED + qml.X("a") @ qml.X("b") + qml.Z("a") @ qml.Z("b")
    circuit = node(entangled, observable)
    result = qlearn.estimate(circuit, 0.1, SURE, "classical", device=device, seed=0, shortcut=False)
    assert result.value == pytest.approx(circuit(), abs=0.1 + 0.05 * (device == "noisy.mixed"))


@needs("pennylane_qiskit")
def test_a_qiskit_circuit_takes_a_qiskit_observable():
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp, Statevector

    circuit, observable = QuantumCircuit(3), SparsePauliOp(["IXY", "ZII", "XIZ"], [1, 0.5, -0.3])
    circuit.rx(1.2, 0)
    circuit.h(1)
    circuit.ry(0.5, 2)
    oracle = qlearn.Oracle(circuit, reward=observable)
    result = qlearn.estimate(oracle, 0.05, SURE, device="fake.manila", seed=0)
    assert result.value == pytest.approx(
        Statevector(circuit).expectation_value(observable), abs=0.25
    )


@needs("pennylane_qiskit")
@pytest.mark.parametrize("is_measured", [False, True])
def test_an_observable_on_a_transpiled_circuit_is_placed_by_its_size(is_measured):
    from qiskit import QuantumCircuit, transpile
    from qiskit.quantum_info import SparsePauliOp
    from qiskit.transpiler import CouplingMap

    circuit, observable = QuantumCircuit(3), SparsePauliOp(["IIX", "IZI"], [1, 0.5])
    circuit.ry(1, 0)
    circuit.x(1)
    if is_measured:
        circuit.measure_all()
    placed = transpile(circuit, coupling_map=CouplingMap.from_line(5), initial_layout=[2, 0, 1])
    for each in observable, observable.apply_layout(placed.layout):
        means = setup_of([qlearn.Oracle(placed, reward=each)], "exact").true_means()
        assert means == pytest.approx([np.sin(1) - 0.5])
    with pytest.raises(qlearn.InputError, match="virtual or its physical"):
        qlearn.Oracle(placed, reward=qml.X(0))
    with pytest.raises(qlearn.InputError, match="has 4 qubits"):
        qlearn.Oracle(placed, reward=SparsePauliOp("IIIZ"))


def test_a_noisy_qnode_is_measured_with_its_noise():
    flips = qml.NoiseModel({qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.PhaseFlip, 0.25)})
    device = qml.add_noise(qml.device("default.mixed", wires=1), flips)
    circuit = node(partial(qml.RY, np.pi / 2, 0), qml.X(0) + qml.Z(0), device)
    result = qlearn.estimate(circuit, 0.05, SURE, seed=0)
    assert (result.method, result.value) == ("classical", pytest.approx(0.5, abs=0.05))
    assert setup_of([circuit], None).true_means() == pytest.approx([0.5])


def test_a_cut_of_twenty_nodes_is_estimated():
    def circuit():
        for wire in range(20):
            qml.RY(0.5, wire)

    cut = qml.sum(*(0.5 * (qml.I(a) - qml.Z(a) @ qml.Z((a + 1) % 20)) for a in range(20)))
    for method in ("classical", "auto"):
        result = qlearn.estimate(qlearn.Oracle(circuit, reward=cut), 0.1, SURE, method, seed=0)
        assert result.value == pytest.approx(10 * np.sin(0.5) ** 2, abs=0.1)


SIGNED = {name: tilted(angle) for name, angle in {"a": 0.2, "b": -2.0, "c": 2.5, "d": -0.8}.items()}


@pytest.mark.parametrize("method", ["auto", "paired", "top-two", "shallow", "q-elim", "kl-lucb"])
def test_each_rank_with_each_kind_of_method(method):
    # The means are 0.69, −1.12, 0.20 and −0.37.
    run = partial(qlearn.top_arms, SIGNED, 2, SURE, method, device="exact", seed=0)
    assert run().arms == ("a", "c")
    assert run(rank="lowest").arms == ("b", "d")
    result = run(rank="magnitude")
    assert (result.arms, result.status) == (("b", "a"), "separated")
    assert result.estimates["b"] < 0
    assert all(low <= SIGNED[name]() <= high for name, (low, high) in result.intervals.items())


@pytest.mark.parametrize("method", ["auto", "top-two", "shallow", "sequential-halving"])
@pytest.mark.parametrize(("rank", "best"), [("highest", "a"), ("lowest", "b"), ("magnitude", "b")])
def test_a_fixed_budget_takes_each_rank(method, rank, best):
    result = qlearn.likeliest_best(SIGNED, 9000, method, device="exact", rank=rank, seed=0)
    assert result.arm == best
    assert result.queries <= 9000
    assert result.estimates[best] == pytest.approx(SIGNED[best](), abs=0.25)


@pytest.mark.parametrize("method", ["auto", "paired"])
def test_constants_and_zeros_end_in_a_tie(method):
    arms = [
        qlearn.Oracle(qml.Hadamard(0), reward=each) for each in (qml.Y(0), 0 * qml.X(0), qml.Z(0))
    ]
    result = qlearn.top_arms(arms, 2, SURE, method, tolerance=0.1, rank="magnitude", seed=0)
    assert (len(set(result.arms)), result.status) == (2, "within-tolerance")
    arms = [qlearn.Oracle(qml.Hadamard(0), reward=size * qml.I(0)) for size in (1, 1.5, 1.2)]
    assert qlearn.best_arm(arms, SURE, method, seed=0).arm == 1


def test_auto_keeps_to_plain_runs_until_grover_steps_are_cheaper():
    def run(gap, **options):
        # The arms share the large term, which cancels in plain runs and widens the block encoding.
        arms = [qlearn.Oracle(qml.RY(1.0, 0), reward=qml.X(0) + k * gap * qml.Z(0)) for k in (0, 1)]
        result = qlearn.best_arm(arms, SURE, tolerance=1e-4, device="exact", seed=0, **options)
        assert result.arm == 1
        return result

    assert run(0.02, max_depth=5).queries == run(0.02, max_depth=5).shots
    close = qlearn.best_arm([tilted(0.0), tilted(0.01)], SURE, device="exact", seed=0)
    assert (close.arm, close.method) == (1, "hybrid")
    assert close.queries > 10 * close.shots
    assert "took over" in str(close)


@pytest.mark.parametrize("method", ["auto", "paired"])
@pytest.mark.parametrize("budget", [0, 3, 50, 700])
def test_a_budget_is_never_overspent(method, budget):
    arms = [tilted(0.0), tilted(0.001), tilted(-1.0)]
    result = qlearn.best_arm(arms, SURE, method, budget=budget, device="exact", seed=0)
    assert result.status == "out-of-budget"
    assert result.queries <= budget
    assert {0, 1} <= set(result.contenders)


def test_an_estimate_cut_short_is_as_narrow_as_its_budget_allows():
    result = qlearn.estimate(tilted(0.3), 1e-4, SURE, "classical", 20_000, "exact", seed=0)
    lower, upper = result.interval
    assert result.status == "out-of-budget"
    assert 19_000 < result.queries <= 20_000
    assert lower <= tilted(0.3)() <= upper < lower + 0.12


def test_dear_jobs_are_few_and_a_limit_on_cost_holds():
    arms = [tilted(angle) for angle in (0.0, 0.1, 0.2)]
    run = partial(qlearn.best_arm, arms, device="exact", noise="any", seed=0)
    tariff = qlearn.Tariff(job=3.2, shot=0.00056)
    assert run(tariff=tariff).jobs <= 4 < run().jobs
    assert 0 < run(tariff=tariff, max_cost=5, delta=SURE).cost <= 5
    guess = qlearn.likeliest_best(
        arms, device="exact", noise="any", tariff=tariff, max_cost=40, seed=0
    )
    assert guess.arm == 2
    assert 38 < guess.cost <= 40


@pytest.mark.parametrize("method", ["auto", "paired"])
def test_a_journal_continues_without_paying_again(tmp_path, method):
    arms = [tilted(0.0), tilted(0.05)]
    run = partial(qlearn.best_arm, method=method, seed=0, journal=tmp_path / "run.jsonl")
    first = run(arms, budget=300)
    whole = run(arms)
    assert (first.status, whole.status) == ("out-of-budget", "separated")
    assert whole.replayed_queries > 0
    again = run(arms)
    assert again.replayed_queries == again.queries == whole.queries
    with pytest.raises(qlearn.InputError, match="other oracles"):
        run([tilted(0.0), node(partial(qml.RY, 0.05, 0), qml.X(0) - 0.5 * qml.Z(0))])


def test_a_race_hands_out_a_circuit_for_each_basis(tmp_path):
    race = qlearn.Race(
        {"a": tilted(0.2, "q"), "b": tilted(-2.0, "q")}, delta=SURE, rank="magnitude"
    )
    device = qml.device("default.qubit", seed=0)
    while not race.done:
        tapes = race.circuits()
        race.tell(dict(zip(tapes, qml.execute(list(tapes.values()), device), strict=True)))
        race.save(tmp_path / "race.json")
    assert race.result.arm == "b"


def test_a_study_takes_qnodes(tmp_path):
    study = {"version": 1, "kind": "identification", "instances": [list(SIGNED.values())]}
    study |= {"methods": ["paired"], "trials": 2, "settings": {"rank": "magnitude", "delta": SURE}}
    results = qlearn.run_study(study, tmp_path / "results.jsonl", workers=0)
    assert [row["correct"] for row in results.rows()] == [True, True]


LONG = qml.sum(*(qml.X(wire) @ qml.X(wire + 1) + qml.Z(wire) for wire in range(15)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qlearn.Oracle(entangled, reward=qml.X("a") @ qml.Y("a")), "not Hermitian"),
        (lambda: qlearn.Oracle(entangled, reward=qml.T("a")), "not Hermitian"),
        (lambda: qlearn.Oracle(entangled, reward=np.nan * qml.X("a")), "not finite"),
        (lambda: qlearn.Oracle(entangled, reward=MIXED, wires=["a"]), "outside"),
        (lambda: qlearn.Oracle(entangled, reward=qml.Projector([0] * 18, range(18))), "limit"),
        (lambda: qlearn.estimate(entangled), "Say what counts as success"),
        (lambda: qlearn.best_arm([node(entangled, LONG)] * 2), "Give tolerance="),
        (lambda: qlearn.best_arm(SIGNED, method="kl-lucb", device="noisy.mixed"), "block enc"),
        (lambda: qlearn.likeliest_best(SIGNED, 5, "top-two"), "8 circuits"),
        (lambda: qlearn.play(SIGNED, 100, rank="magnitude"), "both signs"),
        (lambda: qlearn.estimate(tilted(0), 1e-5, method="classical"), "Raise epsilon"),
    ],
)
def test_what_cannot_be_done_is_refused(call, message):
    with pytest.raises(qlearn.InputError, match=message):
        call()
