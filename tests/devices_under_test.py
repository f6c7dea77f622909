"""The seven devices, as pytest parameters. All are local, and all but fake.manila are ideal."""

import pytest
from support import needs

IDEAL = [
    "default.qubit",
    "lightning.qubit",
    "default.mixed",
    pytest.param("qiskit.aer", marks=needs("pennylane_qiskit")),
    pytest.param("cirq.simulator", marks=needs("pennylane_cirq")),
    pytest.param("braket.local.qubit", marks=needs("braket")),
]
FAKE_IBM = pytest.param("fake.manila", marks=needs("pennylane_qiskit"))
DEVICES = [*IDEAL, FAKE_IBM]
