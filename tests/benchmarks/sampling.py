"""Arms with no inverse, beside their own tools: python tests/benchmarks/sampling.py [file.qasm]

The file is QASMBench's shor_n5.qasm.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pennylane as qml
import stim
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

import qlearn
from qlearn import Oracle

SHOTS, POINTS, RUNS = 200_000, 500, 20


def timed(call, *given, **options):
    start = time.process_time()
    return call(*given, **options), time.process_time() - start


def compare(name, oracle, theirs, epsilon=0.005):
    found, seconds = timed(qlearn.estimate, oracle, epsilon, seed=1)
    print(f"{name}: {found.value:.4f} in {np.round(found.interval, 4)}, own tool {theirs:.4f}")
    print(f"  {found.shots:,} shots, {seconds:.2f} s")


def race(arms, **options):
    found, seconds = timed(qlearn.best_arm, arms, seed=1, **options)
    print(f"  race: {found.arm!r}, {found.status}, {found.shots:,} shots, {seconds:.2f} s")


def from_file(path):
    run = AerSimulator(seed_simulator=1).run(QuantumCircuit.from_qasm_file(path), shots=SHOTS)
    counts = {bits[::-1]: count for bits, count in run.result().get_counts().items()}
    first, second, third, *_ = sorted(counts)
    arms = {"one": [first], "two": [second, third]}
    arms = {name: Oracle.from_qasm(Path(path), good=good) for name, good in arms.items()}
    compare(f"{Path(path).name} {first}", arms["one"], counts[first] / SHOTS)
    race(arms)


def teleport(damping):
    qml.RY(2.0, 0)
    qml.H(1)
    qml.CNOT([1, 2])
    qml.AmplitudeDamping(damping, 2)
    qml.CNOT([0, 1])
    qml.H(0)
    phase, flip = qml.measure(0), qml.measure(1)
    qml.cond(flip, qml.X)(2)
    qml.cond(phase, qml.Z)(2)
    qml.RY(-2.0, 2)
    return qml.probs(wires=2)


def teleportation():
    arms = {each: Oracle(lambda each=each: teleport(each), good=["0"]) for each in (0.1, 0.15)}
    compare("teleportation", arms[0.1], qml.QNode(teleport, qml.device("default.mixed"))(0.1)[0])
    race(arms)


def memory(distance):
    """A repetition code, decoded by the majority of its data qubits."""
    circuit = stim.Circuit.generated(
        "repetition_code:memory", distance=distance, rounds=3, after_clifford_depolarization=0.02
    )

    def fails(shots, rng):
        bits = circuit.compile_sampler(seed=int(rng.integers(2**63))).sample(shots)
        return 2 * bits[:, -distance:].sum(axis=1) > distance

    return fails


def stim_memory():
    theirs = memory(3)(10 * SHOTS, np.random.default_rng(0)).mean()
    compare("Stim memory", Oracle.from_sampler(memory(3)), theirs, 0.001)
    race({each: Oracle.from_sampler(memory(each)) for each in (3, 5)}, rank="lowest")


def classifiers():
    """Five settings of a two-qubit classifier, on labels of which a tenth are flipped."""
    rng = np.random.default_rng(0)
    points = rng.normal(rng.choice([0, np.pi], (POINTS, 1)), 0.4, (POINTS, 2))
    labels = (points.mean(axis=1) > np.pi / 2) ^ (rng.random(POINTS) < 0.1)

    def model(point, weight):
        qml.AngleEmbedding(point, [0, 1], "Y")
        qml.CRY(weight, [0, 1])
        qml.RY(weight / 2, 1)

    def accuracy(weight):
        pairs = zip(points, labels, strict=True)
        return Oracle.mixture(
            Oracle(lambda x=x: model(x, weight), good=[str(int(y))], wires=[1]) for x, y in pairs
        )

    weights = [0.0, 0.2, 0.3, 0.4, 0.5]
    arms, seconds = timed(lambda: [accuracy(weight) for weight in weights])
    node = qml.QNode(lambda w: (model(points, w), qml.probs(1))[1], qml.device("default.qubit"))
    chances = [node(weight)[np.arange(POINTS), labels.astype(int)] for weight in weights]
    means = [float(each.mean()) for each in chances]
    print(f"classifiers: means {np.round(means, 4)}, {seconds:.1f} s to record")
    race(arms)
    plan, seconds = timed(qlearn.dry_run, arms, gap=0.007, device="ibm.hardware", seed=1)
    print(f"  dry run for IBM: {plan.whole_run}, {seconds:.0f} s")
    for name, each in ("shared", list(map(Oracle.mixture, chances))), ("independent", means):
        runs = [qlearn.best_arm(each, method="paired", device="exact", seed=s) for s in range(RUNS)]
        wrong = sum(run.arm != np.argmax(means) for run in runs)
        print(f"  {name} points: {np.mean([run.shots for run in runs]):,.0f} shots, {wrong} wrong")


def errors(runs=100, delta=0.2):
    """Close arms on shared points, each with its own pattern, in runs that a budget cuts short."""
    rng, wrong, missed = np.random.default_rng(0), 0, 0
    for seed in range(runs):
        chances = rng.choice([0.1, 0.9], 8) + rng.uniform(-0.05, 0.05, (3, 8))
        chances += (rng.permutation([0.002, 0, 0]) - chances.mean(axis=1) + chances.mean())[:, None]
        means, arms = chances.mean(axis=1), list(map(Oracle.mixture, chances))
        run = qlearn.best_arm(arms, delta, budget=10_000, device="exact", seed=seed)
        wrong += means.argmax() not in run.contenders
        missed += any(not low <= means[at] <= high for at, (low, high) in run.intervals.items())
    print(f"{runs} runs at delta {delta}: best arm ruled out {wrong}, an interval missed {missed}")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        from_file(path)
    teleportation()
    stim_memory()
    classifiers()
    errors()
