"""Calls whose journals are kept in version_1/, as qlearn 0.1.0 wrote them.

To write them, run this file under that release, in that folder. Each race ran out of its budget,
so that it can be continued.
"""

from pathlib import Path

import pennylane as qml

import qlearn

BELL = """OPENQASM 2.0;
include "qelib1.inc";
qreg q[2];
ry({}) q[0];
cx q[0], q[1];
"""


def turned(angle):
    return qlearn.Oracle(lambda: (qml.RY(angle, "a"), qml.CNOT(["a", "b"])), good="11")


def flipping():
    return qml.noise.insert(qml.device("default.mixed"), qml.BitFlip, 0.02)


def race(arms, **options):
    return lambda **more: qlearn.best_arm(arms(), **options, **more)


def pair():
    return [turned(1.5), turned(1.7)]


CALLS = {
    "noisy": race(pair, device="noisy.mixed", noise="any"),
    "manila": race(pair, device="fake.manila"),
    "ready": lambda **more: qlearn.best_arm(pair(), device=flipping(), **more),
    "remote": race(
        lambda: [0.5, 0.6, 0.4], device=Path(__file__).with_name("version_1") / "remote.toml"
    ),
    "qasm": race(lambda: [qlearn.Oracle.from_qasm(BELL.format(t), flag=1) for t in (1.5, 1.52)]),
    "strong": race(
        lambda: qlearn.StrongOracle([0.9] + [0.1] * 199), device="exact", method="strong"
    ),
    "estimate": lambda **more: qlearn.estimate(0.3, 1e-3, method="shallow", device="exact", **more),
}
BUDGET = 400

if __name__ == "__main__":
    for name, call in CALLS.items():
        print(name, call(budget=BUDGET, journal=f"{name}.jsonl").status)
