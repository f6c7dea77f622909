import shutil
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from molecules import Exact, h2, h4
from pennylane.pauli import PauliSentence, PauliWord
from support import entangled

import qlearn
from qlearn.adapt import AdaptiveOptimizer, select
from qlearn.adapt import gradients as commutators
from qlearn.adapt.generators import Action
from qlearn.adapt.pool import checked_pool, short_form
from qlearn.base.rewards import PauliSum
from qlearn.methods.curves import Curve, CurveFit

# Small enough that a seed cannot matter.
SURE = 1e-5
ENERGY = qml.X("a") @ qml.Z(5) - 0.6 * qml.Y("b") + 0.8 * qml.X("new") @ qml.Z("a") + 3
HOP = qml.FermiC(2) * qml.FermiA(0) - qml.FermiC(0) * qml.FermiA(2)
HOPPING = qml.jordan_wigner(HOP, wire_map={0: "a", 1: 5, 2: "b"})
MIXED = 0.4 * qml.X("a") + 0.7 * qml.Z("a") @ qml.Y("b")


class Squared(qml.operation.Operation):
    """Its rotation is not linear in its angle."""

    @staticmethod
    def compute_decomposition(angle, wires):
        return [qml.RY(angle**2 + angle, wires[0]), qml.CNOT(wires)]


class Layer(qml.operation.Operation):
    """Its rotations do not commute, and its fixed gates do not cancel."""

    @staticmethod
    def compute_decomposition(angle, wires):
        first = wires[0]
        return [qml.T(first), qml.RX(2 * angle + 1, first), qml.CZ(wires), qml.RY(-angle, first)]


GATES = {
    "new wire": lambda angle: qml.RY(angle, "new"),
    "IsingXY": lambda angle: qml.IsingXY(angle, ["a", "b"]),
    "PauliRot": lambda angle: qml.PauliRot(angle, "XZ", ["b", 5]),
    "word": lambda angle: qml.evolve(qml.X("a") @ qml.Y("b"), angle),
    "weighted": lambda angle: qml.evolve(-1.7 * qml.Y("a"), angle),
    "not commuting": lambda angle: qml.evolve(MIXED, angle),
    "Jordan-Wigner": lambda angle: qml.evolve(1j * HOPPING, angle),
    "anti-Hermitian": lambda angle: qml.exp(HOPPING, angle),
    "CRY": lambda angle: qml.CRY(angle, [5, "a"]),
    "control on 0": lambda angle: qml.ctrl(qml.RY(angle, "a"), 5, control_values=[0]),
    "adjoint": lambda angle: qml.adjoint(qml.evolve(0.3 * qml.Y("a"), angle)),
    "Trotter": lambda angle: qml.TrotterProduct(MIXED, angle, n=2),
    "single": lambda angle: qml.FermionicSingleExcitation(angle, ["a", 5, "b"]),
    "double": lambda angle: qml.FermionicDoubleExcitation(angle, ["a", 5], ["b", "new"]),
    "own, not linear": lambda angle: Squared(angle, ["a", "b"]),
    "own, linear": lambda angle: Layer(angle, ["a", "b"]),
    "phase": qml.GlobalPhase,
}


def gradient_observables(hamiltonian, pool):
    gradients = commutators.Gradients(hamiltonian.pauli_rep, list(map(Action, pool)))
    wires = tuple(gradients.wires)
    return [
        PauliSentence(
            {
                PauliWord(dict(zip(wires, word, strict=True))): size
                for word, size in zip(each.words, each.coefficients, strict=True)
            }
        )
        for each in (gradients.on(wires) if wires else [PauliSum((), ())])
    ]


def slope(circuit, hamiltonian, gate, angle):
    """By PennyLane's own simulation of the circuit with the gate."""

    @qml.qnode(qml.device("default.qubit"))
    def energy(step):
        circuit()
        qml.apply(qml.QueuingManager.stop_recording()(gate)(angle + step))
        return qml.expval(hamiltonian)

    return (energy(1e-5) - energy(-1e-5)) / 2e-5


@pytest.mark.parametrize("angle", [0.0, 0.7])
@pytest.mark.parametrize("name", GATES)
def test_a_gradient_is_that_of_the_gate_at_its_own_angle(name, angle):
    (observable,) = gradient_observables(ENERGY, checked_pool([GATES[name](angle)]))
    wires = ["a", 5, "b", "new"]
    state = qml.matrix(entangled, wire_order=wires)()[:, 0]
    expected = slope(entangled, ENERGY, GATES[name], angle)
    assert np.vdot(state, observable.to_mat(wires) @ state) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", [name for name in GATES if name != "phase"])
def test_the_curve_through_a_few_energies_is_the_energy_at_every_angle(name):
    (gate,) = checked_pool([GATES[name](0.0)])
    wires, action = ["a", 5, "b", "new"], Action(gate)
    state, curve = qml.matrix(entangled, wire_order=wires)()[:, 0], Curve(*action.frequencies())

    def energies(angles, observable):
        states = np.array([qml.matrix(GATES[name](each), wires) @ state for each in angles])
        return ((states.conj() @ observable.to_mat(wires)) * states).sum(axis=1).real

    shifts = curve.grid[[3, -20]] if curve.is_exact else curve.nodes[-1] * np.array([-0.1, 0.2])
    varying = energies(curve.nodes, action.varying_part(ENERGY.pauli_rep))
    fitted = (curve.weights(shifts) - curve.weights(0.0)) @ varying
    start, *others = energies([0.0, *shifts], ENERGY.pauli_rep)
    assert curve.is_exact == (name != "own, not linear") or name == "Trotter"
    assert fitted == pytest.approx(others - start, abs=1e-8 if curve.is_exact else 0.05)
    assert action.is_identity == (not name.startswith("own"))


@pytest.mark.parametrize(
    "gate",
    [
        qml.FermionicSingleExcitation(0.7, [3, "a", 0, 1]),
        qml.FermionicDoubleExcitation(0.7, [0, "a", 2], [5, 3, 4]),
    ],
)
def test_a_fermionic_excitation_has_a_short_form(gate):
    short = qml.matrix(qml.tape.QuantumScript(short_form(gate)), gate.wires)
    assert np.allclose(short, qml.matrix(gate, gate.wires))
    assert (len(short_form(gate)), Action(gate).frequencies()) == (5, (pytest.approx(1), 2))


def test_the_intervals_hold_the_gradients_of_every_kind_of_gate():
    gates = [*GATES.values(), lambda angle: qml.RZ(angle, "elsewhere")]
    slopes = np.array([slope(entangled, ENERGY, gate, 0.0) for gate in gates])
    pool = [gate(0.0) for gate in gates]
    result = select(entangled, ENERGY, pool, SURE, 0.05, "exact", seed=0, method="paired")
    assert abs(slopes[result.arm]) >= np.abs(slopes).max() - 0.05
    assert all(low <= slopes[arm] <= high for arm, (low, high) in result.intervals.items())


def test_a_wide_excitation_needs_no_matrix():
    """A matrix would have 2⁶⁰ entries. With the modes between empty, it is a Givens rotation."""
    hop = qml.FermiC(29) * qml.FermiA(0)
    pool = [
        qml.FermionicSingleExcitation(0.4, range(30)),
        qml.evolve(qml.jordan_wigner(0.5j * (hop - hop.adjoint())), 0.4),
    ]
    for gradient in gradient_observables(qml.Z(0), checked_pool(pool)):
        diagonal = {word: c for word, c in gradient.items() if set(word.values()) == {"Z"}}
        mean = sum(-c if 0 in word else c for word, c in diagonal.items())
        assert mean == pytest.approx(np.sin(0.4))


def test_a_global_phase_has_no_gradient():
    result = select(qml.H(0), qml.Z(0), [qml.GlobalPhase(0.0)], threshold=0.01, seed=0)
    assert (result.converged, result.estimates) == (True, {0: pytest.approx(0, abs=1e-9)})


def test_convergence_is_not_claimed_on_a_coarser_tie_than_it_needs():
    def coarse(arms, goal, rng):
        middle = np.full(len(arms), 0.5)
        yield qlearn.Standing(middle, middle - 0.1, middle + 0.1, "within-tolerance", top=[1])

    result = select(qml.RY(0.1, 0), qml.Z(0), [qml.RY(0.0, 0)], threshold=0.01, method=coarse)
    assert (result.converged, result.arm) == (False, 0)
    assert result.tolerance > np.sin(0.1)


@pytest.mark.parametrize(
    "generator",
    [qml.Y(0) @ qml.X(1), 6 * qml.Y(0) @ qml.X(1), qml.X(0) @ qml.Y(1) - qml.Y(0) @ qml.X(1)],
)
def test_the_optimizer_trains_a_gate_whatever_its_weight(generator):
    @qml.transforms.split_non_commuting
    @qml.qnode(qml.device("default.qubit"))
    def circuit():
        qml.X(1)
        return qml.expval(0.5 * qml.Z(1) + 1.2 * qml.X(0) @ qml.X(1) + 2)

    optimizer = AdaptiveOptimizer(seed=0, delta=SURE, method="paired")
    grown, before, _ = optimizer.step_and_cost(circuit, [qml.evolve(generator, 0.0)])
    assert (before, grown()) == pytest.approx((1.5, 2 - np.hypot(0.5, 1.2)), abs=5e-3)


def test_the_optimizer_refuses_a_transform_that_changes_the_energy():
    negated = qml.transform(lambda tape: ([tape], lambda results: -results[0]))
    circuit = negated(qml.QNode(lambda: qml.expval(qml.X(0)), qml.device("default.qubit")))
    with pytest.raises(qlearn.InputError, match="transform changes"):
        AdaptiveOptimizer(seed=0).step(circuit, [qml.RY(0.0, 0)])


def test_a_pool_is_drained_by_what_its_gates_do():
    @qml.qnode(qml.device("default.qubit"))
    def circuit():
        qml.BasisState([0], 0)
        qml.PauliRot(0.1, "XY", [0, 1])
        return qml.expval(qml.X(0))

    again = [qml.PauliRot(0.0, "YX", [1, 0]), qml.evolve(-3 * qml.X(0) @ qml.Y(1), 0.0)]
    pool = [*again, qml.PauliRot(0.0, "YZ", [0, 1])]
    optimizer = AdaptiveOptimizer(seed=0, delta=SURE, method="paired")
    grown, *_ = optimizer.step_and_cost(circuit, pool, drain_pool=True)
    assert (optimizer.converged, len(optimizer.selections[0].estimates)) == (False, 1)
    assert grown() < -0.99
    assert optimizer.step_and_cost(grown, pool, drain_pool=True)[0] is grown


def test_the_first_operator_of_h4_is_within_a_tenth_of_the_best():
    molecule = h4()
    sizes = np.abs(Exact(molecule).gradients())
    problem = molecule.ansatz(), molecule.hamiltonian, molecule.pool
    result = select(*problem, 1e-4, seed=0, method="paired")
    assert isinstance(result, qlearn.questions.results.Identification)
    assert sizes.max() - sizes[result.arm] <= result.tolerance <= 0.13 * sizes.max()
    assert not result.converged
    # Measuring each gradient alone takes more than this even at a δ of 0.05.
    assert sum(result.queries_per_arm.values()) == result.queries < 170_000
    assert "largest gradient" in str(result)


@pytest.mark.parametrize("method", ["auto", "paired"])
@pytest.mark.parametrize(("angle", "converged"), [(0.0, True), (0.02, True), (0.06, False)])
def test_a_run_ends_once_all_gradients_are_below_the_threshold(method, angle, converged):
    pool = [qml.RX(0.0, 0), qml.RY(0.0, 0), qml.RZ(0.0, 0)]
    result = select(qml.RY(angle, 0), qml.Z(0), pool, SURE, seed=0, threshold=0.05, method=method)
    assert result.converged == converged == ("no gradient exceeds 0.05" in str(result))
    assert converged or result.arm == 1
    assert set(result.estimates) == set(result.intervals) == {0, 1, 2} >= set(result.contenders)
    assert len(result.history[-1].values) == 3
    assert result.plot() and result.to_dict()["converged"] == converged  # noqa: PT018


def test_a_spent_budget_never_claims_convergence():
    result = select(qml.RY(0.0, 0), qml.Z(0), [qml.RY(0.0, 0)], threshold=1e-3, budget=500, seed=0)
    assert (result.status, result.converged, result.arm) == ("out-of-budget", False, 0)


def test_a_lone_gate_and_a_pool_that_changes_nothing_give_an_answer():
    assert select(qml.Hadamard(0), qml.Z(0), [qml.RY(0.0, 0)], seed=0).arm == 0
    result = select(qml.Hadamard(0), qml.Z(0), [qml.RZ(0.0, 0), qml.RX(0.0, 1)], seed=0)
    assert result.status == "within-tolerance"


def test_the_optimizer_takes_the_place_of_pennylanes():
    molecule = h2()

    def script(optimizer):
        @qml.qnode(qml.device("default.qubit", wires=4))
        def circuit():
            molecule.ansatz()()
            return qml.expval(molecule.hamiltonian)

        pool, gradients = molecule.pool, []
        for _ in pool:
            circuit, _, gradient = optimizer.step_and_cost(circuit, pool, drain_pool=True)
            gradients.append(gradient)
            if gradient < 3e-3:
                break
        return circuit(), gradients

    ours = AdaptiveOptimizer(seed=0, delta=SURE, threshold=3e-3)
    (energy, gradients), (their_energy, theirs) = script(ours), script(qml.AdaptiveOptimizer())
    assert energy == pytest.approx(their_energy, abs=3e-4)
    assert gradients[0] == pytest.approx(theirs[0], rel=0.5)
    assert [each.converged for each in ours.selections] == [False, True]
    assert ours.converged and ours.queries > sum(each.queries for each in ours.selections)  # noqa: PT018


def test_the_optimizer_follows_a_curve_whose_frequencies_have_no_common_period():
    """The minimum is at the end of a fall that is four fits long."""
    circuit = qml.QNode(lambda: qml.expval(qml.Z(0) + 0.3 * qml.X(0)), qml.device("default.qubit"))
    gate = qml.evolve(qml.Y(0) + np.sqrt(2) * qml.Y(1), 0.0)
    once, often = (AdaptiveOptimizer(fits, seed=0).step(circuit, [gate])() for fits in (1, 10))
    assert (once > 0.5, often) == (True, pytest.approx(-np.hypot(1, 0.3), abs=1e-3))


def test_a_step_that_was_interrupted_in_its_training_can_be_repeated(tmp_path, monkeypatch):
    circuit = qml.QNode(lambda: qml.expval(qml.X(0)), qml.device("default.qubit"))
    optimizer = AdaptiveOptimizer(seed=0, device="exact", journal=tmp_path / "j", method="paired")
    with monkeypatch.context() as patch:
        patch.setattr(CurveFit, "tell", None)
        with pytest.raises(TypeError):
            optimizer.step(circuit, [qml.RY(0.0, 0)])
    assert optimizer.step(circuit, [qml.RY(0.0, 0)])() < -0.99
    (choice,) = optimizer.selections
    assert choice.replayed_queries == choice.queries
    assert optimizer.queries == qlearn.load_journal(tmp_path / "j").queries


def test_the_optimizer_runs_no_shot_that_it_does_not_count():
    device = qml.device("default.qubit", wires=1)

    @qml.qnode(device, shots=500)
    def circuit():
        return qml.expval(qml.X(0) - qml.Z(0))

    options = {"device": device, "shortcut": False, "budget": 4000, "method": "paired"}
    optimizer = AdaptiveOptimizer(seed=0, tariff=qlearn.Tariff(shot=2), **options)
    with qml.Tracker(device) as tracker:
        _, energy, _ = optimizer.step_and_cost(circuit, [qml.RY(0.0, 0), qml.RX(0.0, 0)])
    assert tracker.totals["shots"] == optimizer.shots == optimizer.cost / 2 <= 3 * 4000
    assert energy == pytest.approx(-1, abs=0.25)


@pytest.mark.parametrize(
    ("hamiltonian", "pool", "message"),
    [
        (qml.Z(0), [], "empty"),
        (qml.Z(0), qml.RX(0.0, 0), "list of gates"),
        (qml.Z(0), [qml.RX(0.0, 0), qml.X(0)], "Entry 1"),
        (qml.Z(0), [qml.Rot(0.0, 0.0, 0.0, 0)], "one angle"),
        (qml.Z(0), [qml.exp(qml.X(0), 0j)], "qml.evolve"),
        (qml.Z(0), [qml.exp(qml.X(0), 0.0)], "qml.evolve"),
        (qml.Z(0), [qml.s_prod(1.0, qml.X(0))], "not unitary"),
        (qml.Z(0), {"a": qml.RX(0.0, 0)}, "list of gates"),
        (qml.Z(0), [qml.BitFlip(0.1, 0)], "channel"),
        (qml.Z(0), [qml.RX(np.nan, 0)], "NaN"),
        (qml.Z(0), [qml.RX(0.0, 0)] * 1001, "limit is 1,000"),
        (1j * qml.Z(0), [qml.RX(0.0, 0)], "not Hermitian"),
        (np.eye(2), [qml.RX(0.0, 0)], "must be an observable"),
    ],
)
def test_bad_input_is_refused(hamiltonian, pool, message):
    with pytest.raises(qlearn.InputError, match=message):
        select(qml.Hadamard(0), hamiltonian, pool)


def test_too_many_products_are_refused_before_any_is_taken(monkeypatch):
    monkeypatch.setattr(commutators, "_commutator", None)
    monkeypatch.setattr(commutators, "MAX_PRODUCTS", 29_999)
    energy = qml.pauli.PauliSentence({qml.pauli.PauliWord({w: "Z"}): 1.0 for w in range(300)})
    with pytest.raises(qlearn.InputError, match="products"):
        select(qml.Hadamard(0), energy, [qml.RX(0.0, 0)] * 100)


def test_a_selection_that_the_last_release_began_goes_on(tmp_path):
    energy = qml.X("a") @ qml.Z(5) - 0.6 * qml.Y("b") + 0.8 * qml.X(2) @ qml.Z("a") @ qml.Y("b") + 3
    pool = [qml.SingleExcitation(0.0, [5, "a"]), qml.RX(0.0, "b"), qml.IsingXX(0.0, [2, "b"])]
    journal = shutil.copy(Path(__file__).with_name("selection_version_2.jsonl"), tmp_path)
    options = {"seed": 1, "method": "paired", "device": "exact", "journal": journal}
    result = select(lambda: (qml.RY(0.4, "a"), qml.RX(0.3, "b"), qml.H(2)), energy, pool, **options)
    assert (result.replayed_queries, result.tolerance is None) == (99, False)
