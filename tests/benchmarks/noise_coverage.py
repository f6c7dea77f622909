"""Whether mitigated intervals hold under ordinary noise. Name some of the tables, or get all.

It ends with an error if a circuit lies outside the model, or if more intervals miss than δ = 0.05
would give with a chance of 1e-4.
"""

import sys
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pennylane as qml
from _runs import header, row
from noisy_simulator import FakeBackendArm, Noise, NoisyArm, estimate_on, one_flag, random_oracle
from qiskit_aer import AerSimulator, noise
from qiskit_ibm_runtime.fake_provider import FakeManilaV2, FakeMarrakesh
from support import most_failures
from twirl_average import average_chances, law_of, slack_used

import qlearn

MEANS = [0.003, 0.08, 0.255, 0.38, *np.arange(45, 56) / 100, 0.745, 0.9, 0.997]
EPSILONS = 0.003, 0.0015
# Every depth that a run may use is simulated.
DEEPEST = 100
NOISES = {
    "dephasing": Noise(0.0003, dephasing=0.003),
    "damping": Noise(damping=0.005),
    "idle noise": Noise(0.0003, idle=0.001),
    "FakeManilaV2": FakeManilaV2(),
    "FakeMarrakesh": FakeMarrakesh(),
    "strong dephasing": Noise(dephasing=0.005),
}


@cache
def exact(name, place, is_random):
    """The chances at each depth, and the noiseless mean."""
    qubits, mean = 3 if name in ("idle noise", "strong dephasing") else 2, MEANS[place]
    oracle = one_flag(mean, qubits)
    if is_random:
        oracle, mean = random_oracle(qubits, np.random.default_rng([7, place]), mean)
    kind = NoisyArm if isinstance(NOISES[name], Noise) else FakeBackendArm
    return average_chances(kind(oracle, NOISES[name]), DEEPEST), mean


def slack():
    header("Noise", "Circuits", "Slack used: median", "most")
    worst = 0
    for name in NOISES:
        cells = [(place, is_random) for place in range(len(MEANS)) for is_random in (False, True)]
        used = [slack_used(*exact(name, *cell)) for cell in cells]
        row(name, len(used), f"{np.median(used):.2f}", f"{max(used):.2f}")
        worst = max(worst, *used)
    return worst <= 1


def summary(labels, runs):
    """Print a row for pairs of a result and its true mean, and give the number that missed."""
    statuses = Counter(result.status for result, _ in runs)
    missed = sum(not result.interval[0] <= mean <= result.interval[1] for result, mean in runs)
    claimed = statuses.pop("complete", 0)
    others = ", ".join(f"{count} {status}" for status, count in statuses.items())
    shots = np.median([result.shots for result, _ in runs])
    row(*labels, len(runs), claimed, missed, f"{shots:,.0f}", others)
    return missed


def grid():
    """One run for each noise, ε and mean."""
    header("Noise", "ε", "Runs", "Claimed", "Missed", "Median shots", "Others")
    missed = 0
    for number, name in enumerate(NOISES):
        for turn, epsilon in enumerate(EPSILONS):
            runs = []
            for place in range(len(MEANS)):
                chances, mean = exact(name, place, False)
                seed = 1000 * turn + 100 * number + place
                options = {"epsilon": epsilon, "max_depth": DEEPEST, "seed": seed}
                runs.append((estimate_on(law_of(chances), **options), mean))
            missed += summary([name, epsilon], runs)
    return missed <= most_failures(len(NOISES) * len(EPSILONS) * len(MEANS), 0.05)


def relaxing(t1, t2):
    """Aer with these times in µs, and a CX of 400 ns."""
    model, error = noise.NoiseModel(), noise.thermal_relaxation_error(t1, t2, 0.4)
    model.add_all_qubit_quantum_error(error.expand(error), "cx")
    return AerSimulator(noise_model=model)


def idling():
    """The qubit that waits for a CNOT relaxes."""

    def relax(gate, **_):
        (waiting,) = {0, 1, 2} - set(gate.wires)
        qml.AmplitudeDamping(0.001, waiting)
        qml.PhaseFlip(0.001, waiting)

    model = qml.NoiseModel({qml.noise.op_eq(qml.CNOT): relax})
    return qml.add_noise(qml.device("default.mixed", wires=3), model)


def devices():
    """Whole runs on the simulators themselves, with every twirl."""
    header("Device", "Shortcut", "Runs", "Claimed", "Missed", "Median shots", "Others")
    simulators = {
        "Aer, dephasing": relaxing(400, 80),
        "Aer, damping": relaxing(100, 200),
        "FakeManilaV2": FakeManilaV2(),
        "FakeMarrakesh": FakeMarrakesh(),
    }
    cases = [(*each, 2, shortcut) for each in simulators.items() for shortcut in (True, False)]
    # Without the shortcut, default.mixed would take hours.
    cases.append(("default.mixed, idle noise", idling(), 3, True))
    missed = 0
    for seed, (name, device, qubits, shortcut) in enumerate(cases):
        mean = 0.49 if shortcut else 0.52
        options = {"device": device, "mitigate": True, "shortcut": shortcut, "seed": seed}
        result = qlearn.estimate(one_flag(mean, qubits), EPSILONS[0], max_depth=DEEPEST, **options)
        missed += summary([name, "on" if shortcut else "off"], [(result, mean)])
    return missed <= most_failures(len(cases), 0.05)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = [
        each for each in (slack, grid, devices) if each.__name__ in (sys.argv[1:] or globals())
    ]
    if failed := [table.__name__ for table in tables if not table()]:
        sys.exit(f"Failed: {', '.join(failed)}")
