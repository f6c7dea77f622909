"""What mitigate=True gains, costs and gets wrong. Name some of the tables, or get all."""

import sys
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pennylane as qml
from _runs import header, row
from noisy_simulator import (
    Noise,
    NoisyArm,
    estimate_on,
    fading,
    random_oracle,
    reordered_pair,
    top_arms_on,
)
from scipy.stats import norm
from twirl_average import average_chances, law_of

import qlearn
from qlearn.base.measurements import Fringe
from qlearn.circuits.gates import gate_counts, portable
from qlearn.instances import INSTANCES
from qlearn.methods import classical

IBM = qlearn.Tariff(job=3.2, shot=0.00056)
# IonQ's prices of a one-qubit and a two-qubit gate.
GATE_PRICES = np.array([0.000164, 0.001121])
SHOTS, ORACLES = 4000, 10


def pooled(arm, twirls):
    """Each circuit gets one of a few twirls, so that its law is simulated only once."""
    law = cache(arm)
    return lambda shot: law(replace(shot, twirl=shot.queries * twirls + shot.twirl % twirls))


def oracles(qubits, aims, seed):
    rngs = (np.random.default_rng([seed, qubits, place]) for place in range(len(aims)))
    return [random_oracle(qubits, rng, aim) for rng, aim in zip(rngs, aims, strict=True)]


def rival(arm, mean, scales, price=None):
    """The mean square error of plain runs, or of PennyLane's linear zero-noise extrapolation.

    Both are told the true readout error. They get `SHOTS` shots, or as many as `price` pays for.
    """
    tape = arm.ideal.tape(Fringe(1), 1, False)
    plain = qml.tape.QuantumScript(portable(tape.operations))
    circuits = [portable(qml.noise.fold_global(plain, scale)[0][0].operations) for scale in scales]
    chances = np.array([arm.law(each, tape.measurements[0].wires)[1] for each in circuits])
    prices = [GATE_PRICES @ gate_counts(each) for each in circuits]
    shots = price / sum(prices) if price else SHOTS / len(scales)
    weights = np.ones(1)
    if len(scales) > 1:
        weights = np.array([qml.noise.poly_extrapolate(scales, y, 1) for y in np.eye(len(scales))])
    up, down = arm.noise.readout
    bias = (weights @ chances - up) / (1 - up - down) - mean
    return bias**2 + weights**2 @ (chances * (1 - chances)) / shots / (1 - up - down) ** 2


def accuracy():
    header(
        *("Qubits", "Error", "`mitigate`", "Plain", "Extrapolation"),
        *("Plain, same gate bill", "Extrapolation, same gate bill"),
    )
    for qubits, error in (2, 0.001), (2, 0.003), (3, 0.001), (3, 0.003), (4, 0.003), (3, 0.01):
        squares, rivals = [], []
        for place, (oracle, mean) in enumerate(oracles(qubits, [None] * 12, 1)):
            arm = NoisyArm(oracle, Noise(error))
            law = pooled(arm, 1)
            runs = [estimate_on(law, shots=SHOTS, seed=8 * place + run) for run in range(4)]
            squares += [(each.value - mean) ** 2 for each in runs]
            fringes = runs[0].fringes
            tapes = [arm.tape(Fringe(depth, 0)) for depth in fringes.depths]
            price = (
                fringes.shots @ np.array([gate_counts(t.operations) for t in tapes]) @ GATE_PRICES
            )
            rivals.append([rival(arm, mean, s, p) for p in (None, price) for s in ([1], [1, 3])])
        ours = np.sqrt(np.mean(squares))
        spread = np.std(squares) / np.sqrt(len(squares)) / (2 * ours)
        others = (f"{each:.4f}" for each in np.sqrt(np.mean(rivals, axis=0)))
        row(qubits, f"{error:.1%}", f"{ours:.5f} ± {spread:.5f}", *others)


def _ising_state(angles):
    for layer in angles:
        for wire, angle in enumerate(layer):
            qml.RY(angle, wire)
        for wire in range(3):
            qml.CNOT([wire, wire + 1])


def _energies(gates, chain, error):
    """The mean and the variance of one shot, with the gate noise of `noisy.mixed`."""
    tape = qml.tape.QuantumScript(portable(gates), [qml.expval(chain), qml.var(chain)])
    (noisy,), _ = qml.noise.insert(tape, qml.DepolarizingChannel, error)
    return qml.execute([noisy], qml.device("default.mixed"))[0]


def energy():
    """An Ising chain of four qubits in a longitudinal field. The rivals have no readout error."""
    chain = -sum(qml.Z(at) @ qml.Z(at + 1) for at in range(3)) - sum(map(qml.Z, range(4))) / 2
    squares = []
    for seed in range(6):
        circuit = partial(_ising_state, np.random.default_rng(seed).uniform(0, np.pi, (2, 4)))
        tape = qml.tape.make_qscript(circuit)()
        truth, _ = _energies(tape.operations, chain, 0.0)
        oracle = qlearn.Oracle(circuit, reward=chain)
        ours = qlearn.estimate(oracle, mitigate=True, shots=SHOTS, device="noisy.mixed", seed=seed)
        folds = (qml.noise.fold_global(tape, scale)[0][0].operations for scale in (1, 3))
        means, variances = np.transpose([_energies(each, chain, 0.001) for each in folds])
        weights = np.array([1.5, -0.5])
        plain = (means[0] - truth) ** 2 + variances[0] / SHOTS
        extrapolated = (weights @ means - truth) ** 2 + weights**2 @ variances / (SHOTS / 2)
        squares.append([(ours.value - truth) ** 2, plain, extrapolated])
    header("`mitigate`", "Plain", "Extrapolation")
    row(*(f"{each:.3f}" for each in np.sqrt(np.mean(squares, axis=0))))


def cost():
    header("Qubits", "Tariff", "Shots: mean", "median", "most", "Jobs: mean", "most", "Missed")
    plain_shots = classical.shots_for(0.003, 0.05)
    at_random, near_half = [None] * ORACLES, np.linspace(0.485, 0.515, ORACLES)
    for qubits, size, aims in (2, 2, at_random), (3, 3, at_random), ("3, near ½", 3, near_half):
        cases = [(NoisyArm(o, Noise(0.003)), mean) for o, mean in oracles(size, aims, 2)]
        laws = [(pooled(arm, 1), mean) for arm, mean in cases]
        for name, tariff in ("none", None), ("IBM", IBM):
            runs = []
            for seed, (law, mean) in enumerate(laws):
                result = estimate_on(law, epsilon=0.003, tariff=tariff, seed=seed)
                assert result.status == "complete"
                runs.append((result.shots, result.jobs, misses(result, mean)))
            shots, jobs, missed = np.transpose(runs)
            figures = (f"{each(shots):,.0f}" for each in (np.mean, np.median, np.max))
            row(
                qubits,
                name,
                *figures,
                f"{jobs.mean():.1f}",
                jobs.max(),
                f"{missed.sum()} of {ORACLES}",
            )
        biases = np.array([arm(Fringe(1)) - mean for arm, mean in cases])
        errors = np.array([np.sqrt(mean * (1 - mean) / plain_shots) for _, mean in cases])
        hits = norm.cdf((0.003 - biases) / errors) - norm.cdf((-0.003 - biases) / errors)
        row(
            qubits,
            "plain runs",
            *[f"{plain_shots:,}"] * 3,
            1,
            1,
            f"{(1 - hits).sum():.0f} of {ORACLES}",
        )


def misses(result, mean):
    return not result.interval[0] - 1e-9 <= mean <= result.interval[1] + 1e-9


def other_noise():
    header("Noise", "Runs", "Claimed ±0.01", "Missed", "Median shots", "Others")
    noises = {
        "1% depolarising": Noise(0.01),
        "8% one-sided readout error": Noise(0.001, readout=(0, 0.08)),
        "ZZ of 0.02, 0.1% depolarising": Noise(0.001, zz=0.02),
        "ZZ of 0.05 alone": Noise(zz=0.05),
        "5% depolarising": Noise(0.05),
    }
    aims = [0.002, 0.507, 0.97, None]
    cases = oracles(2, aims, 3) + oracles(3, aims, 3)
    for name, noise in noises.items():
        statuses, missed, shots = Counter(), 0, []
        for seed, (oracle, mean) in enumerate(cases):
            arm = NoisyArm(oracle, noise)
            result = estimate_on(arm if noise.zz else pooled(arm, 2), epsilon=0.01, seed=seed)
            statuses[result.status] += 1
            missed += misses(result, mean)
            shots.append(result.shots)
        claimed = statuses.pop("complete", 0)
        others = ", ".join(f"{count} {status}" for status, count in statuses.items())
        row(name, len(shots), claimed, missed, f"{np.median(shots):,.0f}", others)


def light_noise():
    """Beside the default method, which ranks these arms alike from plain runs."""
    header("Arms", "Loss", "Queries", "Jobs", "Wrong", "Plain runs: queries", "wrong")
    for name, loss, runs in [
        ("setting 3", 0.005, 4),
        ("setting 4", 0.005, 8),
        ("setting 3", 0.001, 4),
        ("close", 0.001, 4),
    ]:
        rows, rivals = [], []
        for seed in range(runs):
            means = np.random.default_rng(seed).permutation(INSTANCES[name])
            laws = [fading(mean, loss) for mean in means]
            result = top_arms_on(laws, delta=0.1, seed=seed)
            plain = top_arms_on(laws, mitigate=False, delta=0.1, seed=seed)
            rivals.append((plain.queries, plain.arm != means.argmax()))
            assert result.status == "separated"
            rows.append((result.queries, result.jobs, result.arm != means.argmax()))
        queries, jobs, wrong = np.transpose(rows)
        ours = with_error(queries), f"{jobs.mean():.0f}", f"{wrong.sum()} of {runs}"
        queries, wrong = np.transpose(rivals)
        row(name, f"{loss:.1%}", *ours, with_error(queries), f"{wrong.sum()} of {runs}")


def with_error(counts):
    return f"{counts.mean():,.0f} ± {counts.std(ddof=1) / np.sqrt(len(counts)):,.0f}"


def order():
    header("Call", "Chose the long circuit", "Chose the short one", "Mean shots")
    arms = [NoisyArm(oracle, Noise(0.003)) for oracle in reordered_pair().values()]
    for name, mitigate in ("default", False), ("`mitigate=True`", True):
        laws = [law_of(average_chances(arm, 150)) if mitigate else cache(arm) for arm in arms]
        runs = [
            top_arms_on(laws, mitigate=mitigate, max_depth=150, seed=seed) for seed in range(10)
        ]
        chosen = Counter(each.arm for each in runs if each.status == "separated")
        row(name, chosen[0], chosen[1], f"{np.mean([each.shots for each in runs]):,.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in (accuracy, energy, cost, other_noise, light_noise, order):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
            print()
