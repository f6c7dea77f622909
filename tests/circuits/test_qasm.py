"""OpenQASM programs and Qiskit circuits: their language, their limits, and what `good` means."""

import pickle
from math import pi, sin

import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap

from qlearn.base.errors import InputError, TooLargeError
from qlearn.circuits.program import program_of
from qlearn.circuits.qasm import read_qasm

V2 = 'OPENQASM 2.0; include "qelib1.inc"; '
V3 = 'OPENQASM 3.0; include "stdgates.inc"; '


def chance(program, **success):
    qubits, good = program.readout(**success)
    tape = qml.tape.QuantumScript(program.tape.operations, [qml.probs(wires=qubits)])
    law = qml.device("default.qubit").execute(tape)
    return sum(law[int(outcome, 2)] for outcome in good)


def short(value):
    return str(value).replace(V2, "2: ").replace(V3, "3: ")[:60]


@pytest.mark.parametrize(
    ("text", "turn"),
    [
        (V2 + "qreg q[1]; ry(1) q; id q; u0(1000000000) q; gphase(0.4) q[0];", 1),
        (V2 + "gate rzz(t) a,b { ry(t) a; } qreg q[2]; rzz(0.7) q[1],q[0]; swap q[0],q[1];", 0.7),
        (V2 + "qreg p[1]; reset p; barrier p; ry(2*asin(0.5)) p;", pi / 3),
        (V2 + "qreg q[1]; creg c[1]; ry(1) q; measure q -> c; h q; reset q;", 1),
        ("\ufeff// qreg r[5000];\r\n" + V2 + "qreg q[1];\r\nry(1) q;\r\n", 1),
        (V3 + "gate g(z, a) w { ry(z) w; rz(a) w; } qubit q; g(1.5, 0.2) q;", 1.5),
        (V3 + "gate g(z, a) w { ry(z) w; rz(a) w; } qubit[1] q; g(1.5, 0.2) q;", 1.5),
        (V3 + "const int n = 5 / 2; const float t = arcsin(1) / n; qubit[n] q; ry(t) q;", pi / 4),
        (V3 + "qubit[3] q; ry(1) q[-1]; for int i in [2:-1:1] { swap q[i], q[i - 1]; }", 1),
        (V3 + "qubit q; for int i in [1:3] for int j in [1:i] ry(0.1 * j) q;", 1),
        (V3 + "qubit q; for float t in {0.25, 0.5} { const float u = 2 * t; ry(u) q; }", 1.5),
        (
            V3 + "qubit q; array[float, 2] t = {0.3, 0.9}; angle[2] a = 1.5; ry(t[1] - a) q;",
            0.9 - pi / 2,
        ),
        (V3 + "qubit[4] q; let two = q[3:3] ++ q[{0}]; /* x q; */ ry(τ / 8) two[1];", pi / 4),
        (V3 + "qubit q; pow(1/2) @ x q; inv @ ry(0) q; box { delay[20ns] q; }", pi / 2),
        (V3 + "gate g a,b,c { ry(0.2) a; } qubit[3] q; pow(-4) @ g q[0], q[1], q[2];", 0.8),
        (V3 + "gate g a { gphase(1); } qubit[2] q; h q[0]; ctrl @ g q[0], q[1]; h q[0];", 1),
        (V3 + "qubit[3] q; x q[2]; negctrl @ ctrl @ ry(1) q[1], q[2], q[0];", 1),
        (V3 + "qubit q; h q; negctrl @ gphase(1) q; h q;", 1),
        ("gate x a { U(1, 0, 0) a; } qubit[2] q; negctrl @ x q[1], q[0];", 1),
        ("gate x a { U(1, 0, 0) a; } qubit[2] q; h q[1]; z q[1]; h q[1]; ctrl @ x q[1], q[0];", 1),
        (V3 + "qubit[2] q; ry(1) q[1]; bit c = measure q[1];", 1),
        ("OPENQASM 3;\nbit[1] b;\n#pragma braket verbatim\nbox{prx(1, 2) $5;}\nb = measure $5;", 1),
    ],
    ids=short,
)
def test_the_language(text, turn):
    program = pickle.loads(pickle.dumps(read_qasm(text)))
    assert chance(program, flag=0) == pytest.approx(sin(turn / 2) ** 2)
    run = transpile(program.native, basis_gates=["u", "cx", "delay"], optimization_level=1)
    law = Statevector(run).probabilities(program.readout(flag=0)[0])
    assert law[1] == pytest.approx(sin(turn / 2) ** 2)


def test_the_native_circuit_is_as_written():
    circuit = QuantumCircuit(3)
    circuit.sx(0)
    circuit.ecr(0, 2)
    circuit.barrier()
    circuit.id(0)
    circuit.delay(160, 2)
    written = circuit.copy()
    circuit.measure_all()
    assert program_of(circuit).native == written
    assert read_qasm(qasm2.dumps(circuit)).native == written


def test_a_program_does_not_change_with_its_circuit():
    circuit = QuantumCircuit(1)
    circuit.ry(1, 0)
    program = program_of(circuit)
    circuit.x(0)
    assert chance(program, flag=0) == pytest.approx(sin(0.5) ** 2)


def test_the_gates_are_those_that_stored_journals_hashed():
    tape = read_qasm(V2 + "qreg q[2]; u3(1,0,3) q[1]; cz q[1],q[0]; s q[0];").tape
    expected = [qml.RZ(3, 1), qml.RY(1, 1), qml.H(0), qml.CNOT([1, 0]), qml.H(0), qml.RZ(pi / 2, 0)]
    assert all(qml.equal(*pair) for pair in zip(tape.operations, expected, strict=True))


@pytest.mark.parametrize("head", [V2, V3])
def test_includes_are_found_beside_the_file_that_names_them(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "circuits/gates").mkdir(parents=True)
    (tmp_path / "turn.inc").write_text("gate turn a { h a; }")
    (tmp_path / "circuits/gates/turn.inc").write_text("// Mine\ngate turn a { ry(1) a; }")
    (tmp_path / "circuits/gates/all.inc").write_text('include "turn.inc";')
    text, folder = head + 'include "gates/all.inc";\nqreg q[1]; turn q;', tmp_path / "circuits"
    assert chance(read_qasm(text, folder), flag=0) == pytest.approx(sin(0.5) ** 2)
    with pytest.raises(InputError, match="line 2"):
        read_qasm(text + " nonsense q;", folder)
    with pytest.raises(InputError, match=r"gates/all\.inc, which is not a file in"):
        read_qasm(text)
    (tmp_path / "circuits/gates/turn.inc").write_text('include "all.inc";')
    with pytest.raises(InputError, match="includes itself"):
        read_qasm(text, folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("// Nothing\n", "is empty"),
        (V2, "no qubits"),
        (V3, "no qubits"),
        ("circuits/bell.qasm", "file's name"),
        (b"OPENQASM 2.0;", "text or as a Path"),
        (V2 + "qreg q[1];\nnonsense", "not valid OpenQASM: line 2"),
        (V3 + "qubit q;\nx q\nx q;", "not valid OpenQASM: line 3"),
        (
            V3 + "qubit[2] q;\n" + "\n" * 1199 + "x q;\n" + "x q[2];",
            "not valid OpenQASM: line 1202",
        ),
        (V3 + "qubit[2] q; cx q[0], q[0];", "one qubit twice"),
        (V3 + "gate g a { g a; } qubit q; g q;", "not defined"),
        (V3 + "qubit q; rx(9 ** 9 ** 9) q;", "not valid"),
        (V3 + "qubit[1] q; rx(1/2) q;", "could mean 0, .* or 0.5"),
        (V2 + "qreg q[1]; x q[99999999999999999999999];", "out of range"),
        (V2 + "qreg q[1]; rx(1e999) q;", "NaN or infinite"),
        (V2 + "gate g(t) a { rx(ln(t)) a; } qreg q[1]; g(1) q; g(0) q;", "has no value"),
        (V2 + "opaque g a; qreg q[1]; g q[0];", "no definition"),
        (V3 + "input float a; qubit q; rx(a) q;", "inputs"),
        (V3 + "def f(qubit a) { x a; } qubit q; f(q);", "subroutine .* is valid OpenQASM, but"),
        (V3 + "qubit q; int n = 1; n += 1;", "assignment .* is valid OpenQASM, but"),
        (V3 + "qubit q; while (true) { x q; }", "while loop is valid OpenQASM, but"),
        (V3 + "qubit q;\n#pragma braket noise kraus([[1, 0], [0, 1]]) q", "kind of noise"),
        (V3 + "qubit q;\n#pragma braket result expectation x(q)", "observable is valid"),
    ],
    ids=short,
)
def test_a_bad_program_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_qasm(text)


def test_parameters_with_no_value_are_refused():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("tilt"), 0)
    with pytest.raises(InputError, match=r"tilt.*assign_parameters"):
        program_of(circuit)


def tower(levels, calls, base="x a;"):
    """Each gate calls the one before it `calls` times."""
    gates = [f"gate g{level + 1} a {{ {f'g{level} a; ' * calls}}}" for level in range(levels)]
    return f"gate g0 a {{ {base} }} {' '.join(gates)} qreg q[1]; g{levels} q;"


# Each would fill the memory or run for hours, if it were expanded.
PAST_A_LIMIT = [
    *(
        (head + text, what)
        for head in (V2, V3)
        for text, what in [
            ("qreg a[600]; qreg b[600];", "qubits"),
            ("qreg q[1]; creg c[100000000];", "classical bits"),
            (tower(50, 2), "gates"),
            (tower(50, 2, base=""), "gates"),
            (tower(300, 1), "levels of nesting"),
            ("qreg q[1000];" + "h q;" * 250, "gates"),
            ("qreg q[1];" + "x q[0];" * 300_000, "gates"),
            (tower(5000, 1), "gate definitions"),
            ("qreg q[1]; rx(" + "-" * 50_000 + "1) q;", "operators"),
        ]
    ),
    (V2 + "qreg q[1000];" + "barrier q;" * 100_000, "gates"),
    (V3 + "qubit[1000] q;" + "h q;" * 100_000, "gates"),
    (V3 + "const int n = 1000; qubit[n] q;\n" + "h q;\n" * 100_000, "gates"),
    (V3 + "x $100000000;", "qubits"),
    (V3 + "const int n = 10 ** 9; qubit[n] q;", "qubits"),
    (V3 + "qubit q; bit[10 ** 9] c;", "classical bits"),
    (V3 + "qubit q; for int i in [0:10 ** 30] { }", "gates"),
    (V3 + "qubit[9] q;" + "for int i in [0:8] {" * 9 + "x q[i];" + "}" * 9, "gates"),
    (V3 + "qubit q; for int i in [0:9999] for int j in [0:i] x q;", "gates"),
    (V3 + "qubit[3] q; pow(10 ** 12) @ ccx q[0], q[1], q[2];", "gates"),
    (V3 + "qubit q; rx(" + "(" * 400 + "1" + ")" * 400 + ") q;", "levels of nesting"),
]


@pytest.mark.parametrize(("text", "what"), PAST_A_LIMIT, ids=short)
def test_a_program_past_a_limit_is_refused_unexpanded(text, what):
    with pytest.raises(TooLargeError, match=rf"over [\d,]+ {what}"):
        read_qasm(text)


def test_the_limits_hold_within_includes(tmp_path):
    (tmp_path / "0.inc").write_text("x q[0];")
    for level in range(40):
        (tmp_path / f"{level + 1}.inc").write_text(f'include "{level}.inc";' * 2)
    (tmp_path / "wide.inc").write_text("qreg r[100000000];")
    for name, what in ("40", "characters"), ("wide", "qubits"):
        with pytest.raises(TooLargeError, match=what):
            read_qasm(V2 + f'qreg q[1]; include "{name}.inc";', tmp_path)


def test_the_limits_hold_for_a_qiskit_circuit():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(1000)), circuit.for_loop(range(1000)):
        circuit.x(0)
    for large in circuit, QuantumCircuit(1001):
        with pytest.raises(TooLargeError):
            program_of(large)


def measuring(bits, width=3, registers=None):
    """`bits` has the qubit that is measured into each bit, or None."""
    text = V2 + f"qreg q[{width}]; h q;"
    names = []
    for register, size in enumerate(registers or [len(bits)]):
        text += f"creg c{register}[{size}];"
        names += [f"c{register}[{at}]" for at in range(size)]
    pairs = [(qubit, name) for qubit, name in zip(bits, names, strict=True) if qubit is not None]
    return text + "".join(f"measure q[{qubit}] -> {name};" for qubit, name in pairs)


PERMUTED, PARTIAL = measuring([2, 0, 1]), measuring([2, 1])
GAP, TWICE = measuring([0, None, 2]), measuring([1, 1])
BESIDE_UNUSED = measuring([None, None, 0, 1, 2], registers=[2, 3])
PHYSICAL = V3 + "h $2; h $5;"


@pytest.mark.parametrize(
    ("text", "success", "qubits", "good"),
    [
        (PERMUTED, {"good": "001"}, [2, 0, 1], ["001"]),
        (PERMUTED, {"good": [(0, 1, 1)]}, [2, 0, 1], ["011"]),
        (PERMUTED, {"flag": 0}, [2], ["1"]),
        (PERMUTED, {}, [2, 0, 1], None),
        (PERMUTED, {"good": "01", "wires": [0, 2]}, [0, 2], ["01"]),
        (PERMUTED, {"flag": 0, "wires": 0}, [0], ["1"]),
        (PARTIAL, {"good": "01"}, [2, 1], ["01"]),
        (PARTIAL, {"good": "011"}, [0, 1, 2], ["011"]),
        (PARTIAL, {"flag": 2}, [2], ["1"]),
        (GAP, {"good": "01"}, [0, 2], ["01"]),
        (GAP, {"flag": 2}, [2], ["1"]),
        (TWICE, {"good": "11"}, [1], ["1"]),
        (BESIDE_UNUSED, {"good": "011"}, [0, 1, 2], ["011"]),
        (BESIDE_UNUSED, {"good": "00011"}, [0, 1, 2], ["011"]),
        (BESIDE_UNUSED, {}, [0, 1, 2], None),
        (V2 + "qreg q[2]; creg c[2]; h q[0]; measure q[0] -> c[0];", {"good": "10"}, [0], ["1"]),
        (V2 + "qreg q[2]; creg c[1]; h q;", {"good": "10"}, [0, 1], ["10"]),
        (V2 + "qreg q[2]; creg c[1]; h q;", {"flag": 0}, [0], ["1"]),
        (PHYSICAL, {"good": "01"}, [2, 5], ["01"]),
        (PHYSICAL, {"good": "000001"}, [0, 1, 2, 3, 4, 5], ["000001"]),
        (PHYSICAL, {"flag": 2}, [2], ["1"]),
    ],
    ids=short,
)
def test_what_is_read(text, success, qubits, good):
    assert read_qasm(text).readout(**success) == (qubits, good)


@pytest.mark.parametrize(
    ("text", "success", "message"),
    [
        (GAP, {"good": "101"}, r"classical bits \(qubit 0, never written, qubit 2\) or the qubits"),
        (GAP, {"flag": 1}, r"never written\) or number 1 of the qubits"),
        (GAP, {}, "reward could mean the bits in use .* or the qubits"),
        (TWICE, {"good": "01"}, "cannot occur"),
        (measuring([1, 1], width=2), {"good": "11"}, "classical bits .* or the qubits"),
        (BESIDE_UNUSED, {"flag": 0}, r"never written\) or number 0 of the bits in use"),
        (BESIDE_UNUSED, {"flag": 2}, r"\(qubit 0\) or number 2 of the bits in use \(qubit 2\)"),
        (BESIDE_UNUSED, {"good": "10011"}, "cannot occur"),
        (PHYSICAL, {"flag": 0}, r"physical qubits \(qubit 0\) or .* in use \(qubit 2\)"),
        (PHYSICAL, {"flag": 3}, "never uses"),
        (PHYSICAL, {}, "physical qubits .* or the qubits in use"),
        (PARTIAL + "x q[1];", {"good": "011"}, "before them or after"),
        (PARTIAL, {"good": "0"}, "2 for the classical bits or 3 for the qubits"),
        (PARTIAL, {"good": "0", "wires": [0, 1]}, "Give 2"),
        (PARTIAL, {"flag": 3}, "past the circuit's 2 classical bits and 3 qubits"),
        (PARTIAL, {"flag": 0, "wires": [1]}, "not among the wires"),
        (PARTIAL, {"good": "0", "wires": [3]}, "from 0 to 2"),
        (PARTIAL, {"good": "0 1"}, "string of bits"),
        (PARTIAL, {"good": []}, "empty"),
    ],
    ids=short,
)
def test_what_could_mean_two_things_or_none_is_refused(text, success, message):
    with pytest.raises(InputError, match=message):
        read_qasm(text).readout(**success)


def test_virtual_and_physical_qubits_of_a_circuit_that_does_not_measure():
    def laid_out(width, layout):
        bell = QuantumCircuit(2)
        bell.h(0)
        bell.cx(0, 1)
        line = CouplingMap.from_line(width)
        return program_of(transpile(bell, coupling_map=line, initial_layout=layout))

    wide, swapped = laid_out(5, [3, 2]), laid_out(2, [1, 0])
    assert wide.readout(good="01") == ([3, 2], ["01"])
    assert wide.readout()[0] == [3, 2]
    assert wide.readout(flag=3)[0] == [3]
    assert swapped.readout(good=["00", "11"])[1] == ["00", "11"]
    for program, success in (wide, {"flag": 0}), (wide, {"wires": [0]}), (swapped, {"good": "01"}):
        with pytest.raises(InputError, match=r"physical qubits .* or .*virtual qubits"):
            program.readout(**success)
