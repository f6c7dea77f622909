"""Observables as rewards: an estimate, a fixed budget, the crossing of the routes, and errors.

Run: python tests/benchmarks/energies.py [estimate] [budget] [crossing] [errors]
"""

import sys
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pennylane as qml
from _runs import header, row
from scipy.stats import norm

sys.path.insert(0, str(Path(__file__).parents[1]))
from hard_rewards import HARD_CASES, errors
from molecules import h2, h4
from support import setup_of

import qlearn
from qlearn.methods import loop, top_two
from qlearn.methods.classical import shots_for
from qlearn.methods.paired.values import ValueModel

DELTA = 0.05
# QAOA's angles (γ₁, β₁, γ₂, β₂).
ANGLES = [
    (0.5, 0.55, 0.9, 0.3),
    (0.45, 0.5, 0.75, 0.35),
    (0.4, 0.45, 0.7, 0.4),
    (0.3, 0.4, 0.6, 0.2),
]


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
    header("Nodes", "Runs", "Plain shots", "Most", "Missed", "Coin tosses", "Normal law", "Default")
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
        coins = shots_for(epsilon / (len(law) - 1), DELTA)
        normal = variance * (norm.isf(DELTA / 2) / epsilon) ** 2
        figures = (
            f"{np.mean(shots):,.0f}",
            f"{max(shots):,}",
            missed,
            f"{coins:,}",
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
    parts = {"estimate": estimate, "budget": budget, "crossing": crossing, "errors": error_rates}
    for part in sys.argv[1:] or parts:
        parts[part]()
