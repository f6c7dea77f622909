"""Queries and speed of estimation, beside peers in the same run.

Needs `pip install qiskit-algorithms`. Times are the least CPU time of a few runs.
"""

import time

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit_algorithms import EstimationProblem, IterativeAmplitudeEstimation

import qlearn
from qlearn.base import windows

EPSILON, DELTA, TURNS = 1e-3, 0.05, (0.9, 1.3, 0.5)


def circuit():
    qml.RY(TURNS[0], 0)
    qml.RY(TURNS[1], 1)
    qml.CNOT([0, 2])
    qml.CNOT([1, 2])
    qml.RY(TURNS[2], 2)


def qiskit_problem():
    program = QuantumCircuit(3)
    program.ry(TURNS[0], 0)
    program.ry(TURNS[1], 1)
    program.cx(0, 2)
    program.cx(1, 2)
    program.ry(TURNS[2], 2)
    return EstimationProblem(program, objective_qubits=[2])


def timed(function, repeats=7):
    times = []
    for seed in range(repeats):
        start = time.process_time()
        result = function(seed)
        times.append(time.process_time() - start)
    return min(times), result


def ours(seed):
    # Nothing is carried over from one run to the next.
    windows.slepian.cache_clear()
    windows.window_size.cache_clear()
    return qlearn.estimate(qlearn.Oracle(circuit, flag=2), EPSILON, DELTA, seed=seed)


def iterative(seed):
    sampler = StatevectorSampler(seed=np.random.default_rng(seed))
    return IterativeAmplitudeEstimation(EPSILON, DELTA, sampler=sampler).estimate(qiskit_problem())


def our_qpe(seed):
    # This ε takes ten bits, and this δ seven shots.
    result = qlearn.estimate(qlearn.Oracle(circuit, flag=2), 0.004, DELTA, "qpe", seed=seed)
    assert result.queries == 7 * qlearn.Qpe(10).queries


def stock_qpe(seed):
    oracle = qml.prod(circuit)()
    step = qml.prod(qml.Reflection(oracle), qml.Z(2))

    @qml.set_shots(7)
    @qml.qnode(qml.device("lightning.qubit", seed=seed))
    def run():
        circuit()
        qml.QuantumPhaseEstimation(step, estimation_wires=range(3, 13))
        return qml.counts(wires=range(3, 13))

    return run()


def main():
    (mine, result), (theirs, peer) = timed(ours), timed(iterative)
    # Qiskit counts Grover steps; a shot with k of them is 2k + 1 queries.
    peer_queries = sum(1024 * (2 * power + 1) for power in peer.powers[1:])
    print(f"estimate at ε = {EPSILON}: {result.value:.4f} against {peer.estimation:.4f}")
    print(f"  {mine * 1e3:.0f} ms against {theirs * 1e3:.0f} ms: {theirs / mine:.1f} times faster")
    print(f"  {result.queries:,} queries against {peer_queries:,}")
    (mine, _), (theirs, _) = timed(our_qpe), timed(stock_qpe, repeats=2)
    print(
        f"10-bit QPE: {mine * 1e3:.1f} ms against {theirs:.2f} s: {theirs / mine:.0f} times faster"
    )

    print(f"\nqueries × ε at δ = {DELTA}, and the share of misses in 200 runs")
    for method in ("tapered", "qpe"):
        for epsilon in (1e-2, 1e-3):
            cells = []
            for mean in (0.05, 0.3, 0.5):
                runs = [
                    qlearn.estimate(mean, epsilon, DELTA, method, device="exact", seed=seed)
                    for seed in range(200)
                ]
                cost = np.mean([run.queries for run in runs]) * epsilon
                misses = np.mean([abs(run.value - mean) > epsilon for run in runs])
                cells.append(f"μ = {mean}: {cost:7.2f} ({misses:.1%})")
            print(f"{method:<10} ε = {epsilon:<6}", *cells, sep="   ")


if __name__ == "__main__":
    main()
