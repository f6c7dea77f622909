"""Calls whose journals are kept in version_2/, as qlearn 0.2.0 wrote them.

To write them, run this file under that release, in that folder. There is one for each default
method, cut off after about half of its jobs as by a crash.
"""

import json
from functools import partial
from pathlib import Path

import pennylane as qml

import qlearn

MEANS = [0.4, 0.5, 0.3]
REMOTE = Path(__file__).with_name("version_1") / "remote.toml"
FEES = qlearn.Tariff(job=0.3, shot=0.001, unit="USD")


def energy(angle):
    def circuit():
        qml.RY(angle, 0)
        qml.CNOT([0, 1])

    return qlearn.Oracle(circuit, reward=qml.Z(0) + 0.5 * qml.X(0) @ qml.X(1))


def energies(*angles):
    return [energy(angle) for angle in angles]


def on_exact(call, *arguments, **options):
    return partial(call, *arguments, device="exact", seed=1, **options)


CALLS = {
    "shallow": on_exact(qlearn.best_arm, MEANS, rank="lowest"),
    "decay": on_exact(qlearn.best_arm, MEANS, noise="decay"),
    "paired": partial(qlearn.best_arm, [0.46, 0.5, 0.3], device=REMOTE, tariff=FEES, max_cost=50),
    "observables": on_exact(qlearn.best_arm, energies(0.5, 0.9, 2.0), noise="any", tolerance=0.01),
    "hybrid": on_exact(qlearn.best_arm, energies(0.5, 0.6, 2.0, 3.0), tolerance=0.002),
    "strong": on_exact(qlearn.best_arm, qlearn.StrongOracle([0.9] + [0.1] * 199)),
    "tapered": on_exact(qlearn.estimate, 0.3),
    "shallow estimate": on_exact(qlearn.estimate, 0.3, max_depth=100),
    "classical": on_exact(qlearn.estimate, 0.3, noise="any"),
    "energy": on_exact(qlearn.estimate, energy(0.5), 0.02, noise="any"),
    "fringes": partial(qlearn.estimate, 0.3, 0.002, device="noisy.mixed", mitigate=True, seed=1),
    "fixed budget": on_exact(qlearn.likeliest_best, MEANS, 200),
    "halving": on_exact(qlearn.likeliest_best, MEANS, noise="any", tariff=FEES, max_cost=5),
    "q-ucb": on_exact(qlearn.play, MEANS, 300),
    "thompson": on_exact(qlearn.play, MEANS, 30, noise="any"),
}

if __name__ == "__main__":
    for name, call in CALLS.items():
        path = Path(f"{name.replace(' ', '_')}.jsonl")
        print(name, call(journal=path).method)
        lines = path.read_text().splitlines(keepends=True)
        ends = [at for at, line in enumerate(lines) if "received" in json.loads(line)]
        path.write_text("".join(lines[: ends[(len(ends) - 1) // 2] + 1]))
