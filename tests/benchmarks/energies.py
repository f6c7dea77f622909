"""Observables as rewards: estimates, a fixed budget, the crossing of the routes, and errors.

Run: python tests/benchmarks/energies.py [molecules] [published] [coverage] [estimate] [budget]
[crossing] [errors]
"""

import sys
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pennylane as qml
from _runs import header, row
from ground_state import molecule, water
from scipy.sparse.linalg import eigsh
from scipy.stats import norm

sys.path.insert(0, str(Path(__file__).parents[1]))
from hard_rewards import HARD_CASES, errors, misses, spin_chain
from molecules import h2, h4
from support import setup_of

import qlearn
from qlearn.backends.simulator import reading_law
from qlearn.base.cliffords import PauliGroup, Words, diagonalising
from qlearn.base.sorted_insertion import sorted_insertion
from qlearn.circuits.observables import pauli_sum
from qlearn.methods import loop, top_two
from qlearn.methods.classical import PlainEstimate
from qlearn.methods.paired.values import ValueModel

DELTA = 0.05
# QAOA's angles (γ₁, β₁, γ₂, β₂).
ANGLES = [
    (0.5, 0.55, 0.9, 0.3),
    (0.45, 0.5, 0.75, 0.35),
    (0.4, 0.45, 0.7, 0.4),
    (0.3, 0.4, 0.6, 0.2),
]


def line(symbols, spacing):
    return molecule(symbols, [[0, 0, spacing * at] for at in range(len(symbols))])


def ground(of):
    """Its Hamiltonian, and the lowest state with its number of electrons."""
    matrix = of.hamiltonian.sparse_matrix(range(of.wires)).real
    kept = np.flatnonzero(np.bitwise_count(np.arange(2**of.wires)) == of.electrons)
    state = np.zeros(2**of.wires, dtype=complex)
    state[kept] = eigsh(matrix[kept][:, kept], 1, which="SA", v0=np.ones(len(kept)))[1][:, 0]
    return of.hamiltonian, state


PROBLEMS = {
    "H₄": lambda: ground(h4()),
    "LiH": lambda: ground(line(["Li", "H"], 1.6)),
    "H₆": lambda: ground(line(["H"] * 6, 1.0)),
    "BeH₂": lambda: ground(line(["H", "Be", "H"], 1.33)),
    "H₂O": lambda: ground(water()),
    "HF": lambda: ground(line(["F", "H"], 0.92)),
    "Spin ring": lambda: spin_chain(8, seed=1),
}


def deviations(observable, state, groups):
    """Of one shot of each group, given as its words. A term counts in its first group."""
    words, left = (
        Words(observable.words, np.arange(len(observable.words))),
        np.array(observable.coefficients),
    )
    places, found = {word: at for at, word in enumerate(observable.words)}, []
    for texts, is_whole in groups:
        group = PauliGroup(words, diagonalising(texts))
        is_own = is_whole | np.isin(group.terms, [places[each] for each in texts])
        law = reading_law(state, group.measurement)
        seen = np.flatnonzero(law > 1e-18)
        values, law = group.values(seen.tolist()) @ (left[group.terms] * is_own), law[seen]
        found.append(np.sqrt(law @ (values - law @ values) ** 2))
        left[group.terms[is_own]] = 0
    return np.array(found)


def rival_variances(hamiltonian, state, qubit_wise):
    """Of one shot: by sorted insertion with the best shares, and with equal shares in the groups of
    PennyLane's default and of Qiskit's `BackendEstimatorV2`."""
    from qiskit.quantum_info import PauliList

    wires = range(len(state).bit_length() - 1)
    observable = pauli_sum(hamiltonian.pauli_rep, wires)
    words = Words(observable.words, np.arange(len(observable.words)))
    found = sorted_insertion(words, np.abs(observable.coefficients), qubit_wise)
    variances = [deviations(observable, state, [(each, True) for each, _ in found]).sum() ** 2]
    if qubit_wise:
        terms = [qml.pauli.string_to_pauli_word(word) for word in observable.words]
        indices = qml.pauli.compute_partition_indices(terms, "qwc")
        pennylane = [[observable.words[at] for at in each] for each in indices]
        qiskit = PauliList(list(observable.words)).group_commuting(qubit_wise=True)
        for groups in pennylane, [each.to_labels() for each in qiskit]:
            each = deviations(observable, state, [(texts, False) for texts in groups])
            variances.append(len(each) * each @ each)
    return np.array(variances)


def learned(hamiltonian, state, epsilon, noise, seed):
    """A run's shots and jobs, and the variance of one shot that its last job really had."""
    wires = range(len(state).bit_length() - 1)
    oracle = qlearn.Oracle(qml.StatePrep(state, wires), reward=hamiltonian, wires=wires)
    setup = setup_of([oracle], "exact", noise, seed)
    with setup.open({}) as session:
        arms, span = session.arms, setup.arm_set.span
        method = PlainEstimate(arms, [0], epsilon / span, DELTA, session.rng)
        shared, added = method._estimates[0]._state, []
        shared.add = lambda *job, add=shared.add: added.append(add(*job)) or added[-1]
        list(loop.run(method, arms))
        strata = [each for each in added[-1].strata if each.counts.sum() > 1]
        sizes = np.array([each.counts.sum() for each in strata])
        spreads = [np.cov(each.values, fweights=each.counts) for each in strata]
        return arms.shots, arms.jobs, span**2 * sizes.sum() * (spreads / sizes).sum()


def molecules(runs=(2, 1)):
    rivals = "Sorted insertion", "PennyLane", "Qiskit"
    header("Problem", "Groups", "qlearn", "Jobs", *rivals, "Last variance", "Sorted insertion's")
    for name, make in PROBLEMS.items():
        hamiltonian, state = make()
        epsilon = 0.01 if name == "Spin ring" else 0.0016
        for qubit_wise, count in zip((False, True), runs, strict=True):
            noise = "any" if qubit_wise else "none"
            found = [learned(hamiltonian, state, epsilon, noise, 100 + n) for n in range(count)]
            shots, jobs, variance = np.mean(found, axis=0)
            others = rival_variances(hamiltonian, state, qubit_wise)
            millions = [
                f"{each:.3g}" for each in others * (norm.isf(DELTA / 2) / epsilon) ** 2 / 1e6
            ]
            kind, millions = "qubit-wise" if qubit_wise else "commuting", [*millions, "", ""][:3]
            variances = f"{variance:.3g}", f"{others[0]:.3g}"
            row(name, kind, f"{shots / 1e6:.3g}", f"{jobs:.0f}", *millions, *variances)


def published():
    """The geometries and the Bravyi–Kitaev map of the literature's tables."""
    header("Molecule", "Last variance", "Sorted insertion's")
    atoms = {"LiH": ["Li", "H"], "BeH₂": ["H", "Be", "H"], "H₂O": ["O", "H", "H"]}
    y, z = np.sin(np.radians(53.8)), np.cos(np.radians(53.8))
    for name, symbols in atoms.items():
        places = [[0.0, 0, at] for at in range(len(symbols))]
        places = [[0, 0, 0], [0, y, z], [0, -y, z]] if name == "H₂O" else places
        given = qml.qchem.Molecule(symbols, np.array(places), unit="angstrom")
        hamiltonian, wires = qml.qchem.molecular_hamiltonian(given, mapping="bravyi_kitaev")
        state = eigsh(hamiltonian.sparse_matrix(range(wires)).real, 1, which="SA")[1][:, 0] + 0j
        variance = learned(hamiltonian, state, 0.0016, "any", 100)[2]
        row(name, f"{variance:.3g}", f"{rival_variances(hamiltonian, state, True)[0]:.3g}")


def coverage(runs=200):
    header("State", "Intervals that missed")
    hamiltonian, eigenstate = spin_chain(4)
    random = np.random.default_rng(0).normal(size=(16, 2)) @ [1, 1j]
    cases = {
        "Eigenstate": (hamiltonian, eigenstate, 0.1),
        "Random": (hamiltonian, random / np.linalg.norm(random), 0.1),
        "Hartree–Fock": (h4().hamiltonian, np.eye(256)[0b11110000] + 0j, 0.016),
    }
    for name, case in cases.items():
        row(name, f"{misses(*case, runs, DELTA)} of {runs}")
    # A simulator's density matrix gives each circuit's law once, for all the runs.
    hamiltonian, state = spin_chain(3)
    oracle = qlearn.Oracle(qml.StatePrep(state, range(3)), reward=hamiltonian, wires=range(3))
    setup, found = setup_of([oracle], "noisy.mixed"), []
    (noisy,), (ideal,) = setup.true_means(), setup_of([oracle], "exact").true_means()
    with setup.open({}) as session:
        for _ in range(runs):
            given = [0], 0.1 / setup.arm_set.span, DELTA, session.rng
            found += loop.intervals(PlainEstimate, session.arms, *given)
    values, lower, upper = setup.arm_set.in_units(np.array(found)).T
    row("Noisy device", f"{np.sum((noisy < lower) | (upper < noisy))} of {runs}")
    ratios = (values - ideal) / (noisy - ideal)
    print(f"Noise shifts even weights by {noisy - ideal:.3f}, and learned ones by", end=" ")
    print(f"{ratios.mean():.3f} ± {ratios.std() / runs**0.5:.3f} times that.")


def max_cut(nodes):
    edges = list(nx.random_regular_graph(3, nodes, seed=1).edges)

    def qaoa(angles):
        for node in range(nodes):
            qml.Hadamard(node)
        for gamma, beta in np.reshape(angles, (-1, 2)):
            for edge in edges:
                qml.IsingZZ(-gamma, edge)
            for node in range(nodes):
                qml.RX(2 * beta, node)

    return qaoa, qml.sum(*(0.5 * (qml.I(a) - qml.Z(a) @ qml.Z(b)) for a, b in edges)), edges


def law_of_the_cut(qaoa, edges, angles, nodes):
    """From PennyLane's probabilities: the chance of each size of cut."""
    tape = qml.tape.make_qscript(lambda: (qaoa(angles), qml.probs(wires=range(nodes)))[1])()
    (chances,) = qml.execute([tape], qml.device("lightning.qubit", wires=nodes))
    states = np.arange(2**nodes)
    cuts = sum((states >> nodes - 1 - a ^ states >> nodes - 1 - b) & 1 for a, b in edges)
    return np.bincount(cuts, chances / chances.sum())


def estimate(epsilon=0.05):
    header("Nodes", "Runs", "Plain shots", "Most", "Missed", "Normal law", "Default")
    for nodes, runs in (14, 60), (20, 5):
        qaoa, cut, edges = max_cut(nodes)
        law = law_of_the_cut(qaoa, edges, ANGLES[0], nodes)
        truth = law @ np.arange(len(law))
        variance = law @ (np.arange(len(law)) - truth) ** 2
        oracle = qlearn.Oracle(partial(qaoa, ANGLES[0]), reward=cut)
        run = partial(qlearn.estimate, oracle, epsilon, DELTA)
        results = [run("classical", seed=seed) for seed in range(runs)]
        shots = [each.shots for each in results]
        missed = sum(not each.interval[0] <= truth <= each.interval[1] for each in results)
        normal = variance * (norm.isf(DELTA / 2) / epsilon) ** 2
        figures = (
            f"{np.mean(shots):,.0f}",
            f"{max(shots):,}",
            missed,
            f"{normal:,.0f}",
        )
        row(nodes, runs, *figures, f"{run(seed=0).queries:,}")


def budget(nodes=14, runs=500):
    qaoa, cut, edges = max_cut(nodes)
    laws = [law_of_the_cut(qaoa, edges, angles, nodes) for angles in ANGLES]
    means = np.array([law @ np.arange(len(law)) for law in laws])
    print("Expected cuts:", means.round(3))
    oracles = [qlearn.Oracle(partial(qaoa, angles), reward=cut) for angles in ANGLES]
    header("Budget", "`top-two`", "Even split")
    rng = np.random.default_rng(0)
    for shots in 100, 400, 1600:
        right = 0
        for turn in range(len(oracles)):
            # One setup serves many runs, so that each state is simulated once.
            order = np.roll(range(len(oracles)), turn)
            setup = setup_of([oracles[k] for k in order], "exact", "any", rng, budget=shots)
            for _ in range(runs // len(oracles)):
                with setup.open({}) as session:
                    arm, _ = loop.choice(top_two.choose, session.arms, session.rng)
                    right += order[arm] == means.argmax()
        sums = [
            rng.multinomial(shots // len(laws), law, 10**5) @ np.arange(len(law)) for law in laws
        ]
        even = np.mean((sums + rng.random(np.shape(sums)) / 2).argmax(axis=0) == means.argmax())
        share = right / runs
        row(f"{shots:,}", f"{share:.1%} ± {np.sqrt(share * (1 - share) / runs):.1%}", f"{even:.1%}")


def cnots(oracle):
    """In one query of a Grover step, and in the plain run with the dearest change of basis."""
    setup = setup_of([oracle], "exact")
    readings = (each.measurement for each in ValueModel(setup.rewards).circuits)
    one, three = (setup.gate_counts(0, qlearn.Amplified(depth))[1] for depth in (1, 3))
    return (three - one) / 2, max(setup.gate_counts(0, each)[1] for each in readings)


def crossing(runs=10):
    """Two arms on different states, whose means differ by a constant."""
    qaoa, cut, _ = max_cut(14)
    problems = {
        "H₂": (
            lambda step: h2().ansatz([0], [0.1 + step]),
            h2().hamiltonian,
            (1, 0.3, 0.1, 0.03, 0.01, 0.003),
        ),
        "H₄": (
            lambda step: h4().ansatz([14], [0.2 + step]),
            h4().hamiltonian,
            (1, 0.3, 0.1, 0.03, 0.01, 0.003),
        ),
        "Cut": (lambda step: partial(qaoa, np.add(ANGLES[0], step)), cut, (3, 1, 0.3, 0.1, 0.03)),
    }
    header("Reward", "Gap", "`paired`", "`shallow`", "`auto`")
    notes = []
    for name, (state, reward, gaps) in problems.items():
        ratios = []
        for gap in gaps:
            arms = [qlearn.Oracle(state(1e-9 * k), reward=reward + k * gap) for k in (0, 1)]
            run = partial(qlearn.best_arm, delta=DELTA, tolerance=gap / 20, device="exact")
            means = [
                np.mean(
                    [
                        run(arms[:: (-1) ** seed], method=method, seed=seed).queries
                        for seed in range(runs)
                    ]
                )
                for method in ("paired", "shallow", "auto")
            ]
            ratios.append(means[0] / means[1])
            row(name, gap, *(f"{each:,.0f}" for each in means))
        crossed = np.exp(np.interp(np.log(2), np.log(ratios), np.log(gaps), np.nan, np.nan))
        # Shots grow as 1/gap² and queries as 1/gap, so dearer queries cross at a smaller gap.
        step, plain = cnots(arms[0])
        by_gates = gaps[-1] * ratios[-1] * plain / step
        notes.append((name, f"{crossed:.1g}", f"{step:,.0f}", plain, f"{by_gates:.1g}"))
    header("Reward", "Half the queries at", "CNOTs a query", "CNOTs a plain run", "Equal CNOTs at")
    for each in notes:
        row(*each)


def error_rates(runs=200, delta=0.1):
    header("Case", "Method", "Wrong", "An interval missed")
    for case in HARD_CASES:
        for method in "paired", "hybrid":
            row(case, method, *(f"{n} of {runs}" for n in errors(case, runs, delta, method=method)))


if __name__ == "__main__":
    parts = {"molecules": molecules, "published": published, "coverage": coverage}
    parts |= {"estimate": estimate, "budget": budget, "crossing": crossing, "errors": error_rates}
    for part in sys.argv[1:] or parts:
        parts[part]()
