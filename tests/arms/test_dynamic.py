"""Circuits with no inverse: resets, mid-circuit measurements, feed-forward and channels."""

import numpy as np
import pennylane as qml
import pytest
from ibm_stand_in import IBMService
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3, transpile
from qiskit.circuit.classical import expr
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus
from support import fits, most_failures, needs, setup_of

import qlearn
from qlearn import Amplified, InputError, Oracle, Request
from qlearn.base.errors import QlearnError
from qlearn.base.rewards import Rotated

V2 = 'OPENQASM 2.0; include "qelib1.inc";\n'
V3 = 'OPENQASM 3.0; include "stdgates.inc";\n'


def teleport(angle=1.0, corrects=True):
    qml.RY(angle, 0)
    qml.H(1)
    qml.CNOT([1, 2])
    qml.CNOT([0, 1])
    qml.H(0)
    phase, flip = qml.measure(0), qml.measure(1, reset=True)
    if corrects:
        qml.cond(flip, qml.X)(2)
    qml.cond(phase, qml.Z)(2)
    return phase, flip


def damped():
    qml.RY(2.0, "a")
    qml.AmplitudeDamping(0.3, "a")


SENT, DAMPED = np.sin(0.5) ** 2, 0.7 * np.sin(1.0) ** 2


def mean(oracle, device="exact"):
    return setup_of([oracle], device).true_means()[0]


def share(oracle, device, shots=2000, **options):
    with setup_of([oracle], device, **options).open({}) as session:
        return session.arms.measure([Request(0, Amplified(), shots)])[0]


def returning(final):
    return qml.QNode(lambda: final(*teleport()), qml.device("default.qubit"))


def measured_then_turned():
    qml.H(0)
    qml.measure(0)
    return qml.expval(qml.X(0))


@pytest.mark.parametrize(
    ("circuit", "options", "expected"),
    [
        (teleport, {"flag": 2}, SENT),
        (teleport, {"flag": 1}, 0),
        (teleport, {"flag": "m1"}, 0.5),
        (teleport, {"good": ["11"], "wires": ["m1", 2]}, SENT / 2),
        (lambda: teleport(corrects=False), {"good": ["11"], "wires": ["m1", 2]}, (1 - SENT) / 2),
        (teleport, {"reward": lambda bits: 4 * bits[0] + bits[1], "wires": ["m0", 2]}, 2 + SENT),
        (teleport, {"reward": qml.X(2) + 2 * qml.Z(2) + qml.Y(2)}, np.sin(1) + 2 * np.cos(1)),
        (lambda: teleport(corrects=False), {"reward": qml.Z("m1") @ qml.Z(2)}, np.cos(1)),
        (returning(lambda a, b: qml.counts([b, a])), {"good": ["10"]}, 0.25),
        (returning(lambda a, b: qml.expval(b)), {}, 0.5),
        (measured_then_turned, {}, 0),
        (damped, {"flag": "a"}, DAMPED),
        (damped, {"reward": qml.X("a")}, np.sqrt(0.7) * np.sin(2)),
    ],
)
def test_pennylane_circuits_have_their_closed_forms(circuit, options, expected):
    oracle = Oracle(circuit, **options)
    assert mean(oracle) == pytest.approx(expected, abs=1e-12)
    low, high = oracle.reward_range or (0, 1)
    found = qlearn.estimate(oracle, 0.02 * (high - low), delta=1e-6, seed=0)
    assert found.interval[0] <= expected <= found.interval[1]
    assert found.queries == found.shots


@pytest.mark.parametrize(
    "device",
    [
        *("default.qubit", "lightning.qubit", "default.mixed"),
        pytest.param("cirq.simulator", marks=needs("pennylane_cirq")),
        pytest.param("braket.local.qubit", marks=needs("braket")),
    ],
)
def test_every_shot_can_go_to_the_simulator(device):
    oracle = Oracle(lambda: teleport(corrects=False), good=["11"], wires=["m1", 2])
    chance = (1 - SENT) / 2
    assert fits(share(oracle, device, shortcut=False), [1 - chance, chance])
    assert fits(share(Oracle(teleport, flag=2), device, shortcut=False), [1 - SENT, SENT])


@pytest.mark.parametrize(
    ("plugin", "options"),
    [
        pytest.param("cirq.simulator", {}, marks=needs("pennylane_cirq")),
        pytest.param("cirq.mixedsimulator", {}, marks=needs("pennylane_cirq")),
        pytest.param("braket.local.qubit", {"backend": "braket_dm"}, marks=needs("braket")),
    ],
)
def test_channels_run_on_the_plugins_that_take_them(plugin, options, tmp_path):
    def one_of_two_damped():
        damped()
        qml.X("b")
        qml.QubitChannel([np.kron([[0, 1], [1, 0]], np.eye(2))], ["b", "a"])

    device, oracle = qml.device(plugin, wires=2, **options), Oracle(one_of_two_damped, good=["10"])
    for shortcut in (True, False):
        counts = share(
            oracle, device, 200, shortcut=shortcut, budget=200, journal=tmp_path / str(shortcut)
        )
        assert fits(counts, [1 - DAMPED, DAMPED])


@needs("pennylane_cirq")
def test_a_plugin_defers_only_without_noise_and_with_room():
    import cirq

    noisy = cirq.Simulator(noise=cirq.depolarize(0.1))
    for wires, simulator, message in (9, noisy, "cannot run"), (3, None, "needs 5 wires"):
        device = qml.device("cirq.simulator", wires=wires, simulator=simulator)
        with pytest.raises(QlearnError, match=message):
            share(Oracle(teleport, flag=2), device, shortcut=False)


def test_a_profiles_readout_error_reaches_the_feed_forward(tmp_path):
    path = tmp_path / "flips.toml"
    path.write_text(
        'version = 1\nplugin = "default.mixed"\nlocal = true\nanalytic = true\n'
        "[channels]\nreadout = 0.1\n"
    )

    def copying():
        qml.cond(qml.measure(0), qml.X)(1)

    assert mean(Oracle(copying, flag=1), path) == pytest.approx(2 * 0.1 * 0.9)
    assert mean(Oracle(copying, flag="m0"), path) == pytest.approx(0.1)


def drawn_circuit(seed, channels=False):
    rng, bits = np.random.default_rng(seed), ClassicalRegister(3, "c")
    circuit = QuantumCircuit(QuantumRegister(3, "q"), bits)

    def add(depth):
        a, b, _ = rng.permutation(3).tolist()
        circuit.ry(rng.uniform(0, 3), a)
        kind = rng.integers(6 if depth else 4)
        if kind == 0:
            circuit.cx(a, b)
        elif kind == 1:
            circuit.measure(a, b)
        elif kind == 2:
            circuit.reset(b)
        elif kind == 3 and channels:
            keeps = np.kron(np.eye(2), np.diag([1, 0.6])), np.kron(np.eye(2), [[0, 0.8], [0, 0]])
            circuit.append(Kraus(list(keeps)), [a, b])
        elif kind > 3:
            tests = [
                (bits, a),
                (bits[a], b % 2),
                expr.bit_xor(bits[a], bits[b]),
                expr.less(bits, 3),
            ]
            with circuit.if_test(tests[rng.integers(4 if channels else 2)]) as otherwise:
                add(depth - 1)
            with otherwise:
                add(depth - 1)

    circuit.h(range(3))
    circuit.measure(0, 0)
    for _ in range(10):
        add(2)
    circuit.measure([1, 2], [2, 1])
    return circuit


def law_and_counts(circuit, device=None):
    oracle = Oracle(circuit, reward=sum) if device else circuit
    reading = Rotated((), oracle.plain.measured)
    setup = setup_of([oracle], device or "exact", shortcut=not device)
    with setup.open({}) as session:
        counts = session.arms.measure([Request(0, reading, 3000)])[0]
    return setup.arms[0].reading_law(reading), counts


@needs("qiskit_aer")
@pytest.mark.parametrize("seed", range(2))
def test_qiskit_circuits_agree_with_aer(seed):
    from qiskit_aer import AerSimulator

    circuit = drawn_circuit(seed, channels=seed % 2)
    theirs = AerSimulator(seed_simulator=1).run(circuit, shots=3000).result().get_counts()
    law, through_qlearn = law_and_counts(circuit, AerSimulator())
    assert fits({int(bits[::-1], 2): count for bits, count in theirs.items()}, law)
    assert fits(through_qlearn, law)
    if not seed % 2:
        read, _ = law_and_counts(Oracle.from_qasm(qasm3.dumps(circuit), reward=sum))
        assert read == pytest.approx(law, abs=1e-12)


@needs("qiskit_aer")
def test_pennylane_circuits_and_aers_errors_run_on_aer():
    from qiskit_aer.noise import amplitude_damping_error

    assert fits(share(Oracle(teleport, flag=2), "qiskit.aer", shortcut=False), [1 - SENT, SENT])
    noisy = Oracle(damped, flag="a")
    assert fits(share(noisy, "qiskit.aer", shortcut=False), [1 - DAMPED, DAMPED])
    circuit = QuantumCircuit(1)
    circuit.ry(2.0, 0)
    circuit.append(amplitude_damping_error(0.3), [0])
    assert mean(Oracle(circuit, flag=0)) == pytest.approx(DAMPED)


@needs("qiskit_aer")
def test_a_noisy_backend_runs_it_as_it_would_the_authors_own():
    backend = GenericBackendV2(
        3, coupling_map=[[0, 1], [1, 0], [1, 2], [2, 1]], control_flow=True, seed=1
    )
    circuit = transpile(drawn_circuit(2), backend, seed_transpiler=0)
    theirs = backend.run(circuit, shots=3000, seed_simulator=1).result().get_counts()
    chance = sum(count for bits, count in theirs.items() if bits[-2] == "1") / 3000
    ours = share(Oracle(circuit, flag=1), backend, 3000, tariff=qlearn.Tariff(second=1))
    # Five standard errors of the difference.
    assert abs(ours[1] / 3000 - chance) < 5 * np.sqrt(0.5 / 3000)
    assert share(Oracle(teleport, flag=2), backend)[1] / 2000 == pytest.approx(SENT, abs=0.08)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (V2 + "qreg q[1]; x q; reset q;", {"flag": 0}, 0),
        (V2 + "qreg q[1]; creg c[1]; measure q -> c; x q; measure q -> c;", {"flag": 0}, 1),
        # As many bits as qubits, and one never written.
        (
            V2 + "qreg q[2]; creg c[2]; h q[0]; measure q[0] -> c[0]; if(c==1) x q;",
            {"good": "10"},
            0.5,
        ),
        (
            V2 + "qreg q[2]; creg c[3]; x q[0]; measure q[0] -> c[1]; if(c==2) x q[1];",
            {"reward": lambda bits: len(bits) + 10 * bits[1]},
            13,
        ),
        (
            V3 + "qubit[2] q; h q[0]; bit m = measure q[0];\nif (!m) x q[1];\nelse h q[1];",
            {"good": "1", "wires": [1]},
            0.75,
        ),
        (
            V3
            + "qubit[3] q; bit[2] c; h q[0:1]; c = measure q[0:1];"
            + ' if (int[2](c) < 0 || c == "01") x q[2];',
            {"flag": 2},
            0.75,
        ),
        (V3 + "qubit q; for int i in [0:2] { if (i == 1) x q; }", {"flag": 0}, 1),
        (V3 + "qubit q;\n#pragma braket noise bit_flip(0.2) q\n", {"flag": 0}, 0.2),
    ],
)
def test_openqasm(text, options, expected):
    assert mean(Oracle.from_qasm(text, **options)) == pytest.approx(expected)


@needs("qiskit_ibm_runtime")
@pytest.mark.filterwarnings("ignore")
def test_ibm_runs_it_and_refuses_a_channel(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    service, options = IBMService().install(monkeypatch), {"device": "ibm.hardware", "max_cost": 50}
    with pytest.raises(InputError, match="a noise channel"):
        qlearn.estimate(Oracle(damped, flag="a"), **options)
    assert not service.jobs
    oracle = Oracle(teleport, good=["11"], wires=["m1", 2])
    lower, upper = qlearn.estimate(oracle, 0.05, 1e-6, **options).interval
    assert lower <= SENT / 2 <= upper


def test_a_switch():
    circuit = QuantumCircuit(3, 2)
    circuit.h([0, 1])
    circuit.measure([0, 1], [0, 1])
    with circuit.switch(circuit.cregs[0]) as case:
        with case(0, 1):
            circuit.x(2)
        with case(case.DEFAULT):
            circuit.h(2)
    assert mean(Oracle(circuit, good=["11"], wires=[1, 2])) == pytest.approx(0.25)


def test_a_dry_run_builds_no_inverse():
    run = qlearn.dry_run(Oracle(damped, flag="a"), tariff=qlearn.Tariff(job=1, shot=0.01))
    assert run.whole_run.queries == run.whole_run.shots


def test_fingerprints_tell_dynamic_circuits_apart():
    def conditioned(value, strength=0.1):
        qml.H(0)
        qml.cond(qml.measure(0) == value, qml.X)(1)
        qml.BitFlip(strength, 1)

    def fingerprint(*given):
        return Oracle(lambda: conditioned(*given), flag=1).plain.fingerprint

    assert fingerprint(0) == fingerprint(0)
    assert len({fingerprint(0), fingerprint(1), fingerprint(0, 0.2)}) == 3


def test_a_race_hands_out_tapes_that_pennylane_runs():
    arms = {corrects: Oracle(lambda c=corrects: teleport(0.0, c), flag=2) for corrects in (0, 1)}
    race, device = qlearn.Race(arms, rank="lowest"), qml.device("default.qubit", seed=1)
    tapes = race.circuits()
    results = qml.execute(list(tapes.values()), device, mcm_method="tree-traversal")
    race.tell(dict(zip(tapes, results, strict=True)))
    assert (race.done, race.result.arm) == (True, 1)


def test_a_race_of_dynamic_arms_keeps_its_error_rate():
    arms = [Oracle(lambda angle=angle: teleport(angle), flag=2) for angle in (1.3, 1.7)]
    runs = [
        qlearn.best_arm(arms[:: (-1) ** s], delta=0.2, device="exact", seed=s) for s in range(30)
    ]
    assert sum(run.arm == s % 2 for s, run in enumerate(runs)) <= most_failures(30, 0.2)


@pytest.mark.parametrize(
    "call",
    [
        lambda oracle: qlearn.estimate(oracle, method="qpe"),
        lambda oracle: qlearn.estimate(oracle, mitigate=True),
        lambda oracle: qlearn.worth_it([oracle, 0.5]),
        lambda oracle: qlearn.StrongOracle([oracle, 0.5]),
        lambda oracle: qlearn.StrongOracle(teleport, index=[0], flag=2),
        lambda oracle: qlearn.templates.GroverIterate(oracle),
        lambda oracle: oracle.qnode(steps=1),
    ],
)
def test_what_needs_the_inverse_says_why_it_refuses(call):
    with pytest.raises(QlearnError, match="no inverse: it has a mid-circuit measurement"):
        call(Oracle(teleport, flag=2))


@pytest.mark.parametrize(
    ("circuit", "flag", "device", "message"),
    [
        (damped, "a", "lightning.qubit", "a noise channel, which qlearn cannot run"),
        pytest.param(damped, "a", "braket.local.qubit", "a noise channel", marks=needs("braket")),
        pytest.param(teleport, 2, "braket.hardware", "cannot run", marks=needs("braket")),
        pytest.param(teleport, 2, "ionq.hardware", "cannot run", marks=needs("pennylane_ionq")),
        (teleport, 2, GenericBackendV2(3, seed=1), "conditioned on a measurement, which qlearn"),
    ],
)
def test_a_device_that_cannot_run_it_refuses_before_any_job(
    circuit, flag, device, message, tmp_path
):
    with pytest.raises(InputError, match=message):
        qlearn.estimate(Oracle(circuit, flag=flag), device=device, journal=tmp_path / "run.jsonl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Oracle(teleport, good=["000"]), "Say which with wires="),
        (lambda: Oracle(lambda: qml.measure(0, postselect=1), flag=0), "postselects"),
        (lambda: Oracle(teleport, reward=qml.X("m0")), "only have Z terms"),
        (lambda: Oracle(teleport, flag="m2"), "not a wire"),
        (
            lambda: Oracle.from_qasm(V3 + "qubit q; bit c; while (!c) c = measure q;", flag=0),
            "while",
        ),
    ],
)
def test_what_has_no_one_meaning_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
