"""From the reference parser's syntax tree of an OpenQASM 3 program to a Qiskit circuit.

Qiskit's importer binds a gate's arguments in alphabetical order, and has no constants. pyqasm
cannot count a program's gates before it expands them, and refuses fractional powers.
"""

import re
from ast import literal_eval
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from openqasm3 import ast
from qiskit import QuantumCircuit
from qiskit.circuit import (
    Barrier,
    CircuitInstruction,
    ClassicalRegister,
    Clbit,
    Delay,
    Gate,
    Measure,
    Qubit,
    Reset,
    library,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Kraus, Operator

from qlearn.base.errors import InputError
from qlearn.circuits.circuit import DENSE_WIRES
from qlearn.circuits.control_flow import as_expression
from qlearn.circuits.limits import LIMITS, barrier_size, check_limit, past_limit
from qlearn.circuits.qasm import expressions
from qlearn.circuits.qasm.conditions import condition_of
from qlearn.circuits.qasm.expressions import UndefinedError, value_of, values_of, whole
from qlearn.circuits.qasm.gates import BUILT_IN, Signature, composed
from qlearn.circuits.qasm.names import Scope, bind, bits_of, declare, operand_of, widths_of
from qlearn.circuits.qasm.source import not_supported, not_valid
from qlearn.circuits.qasm.syntax import statements_of
from qlearn.circuits.unrolling import FileGate

_VALUES = ast.ConstantDeclaration, ast.ClassicalDeclaration, ast.AliasStatement
_NOT_SUPPORTED = {
    ast.SubroutineDefinition: "A subroutine (def)",
    ast.WhileLoop: "A while loop",
    ast.SwitchStatement: "A switch",
    ast.ExternDeclaration: "An extern function",
    ast.ClassicalAssignment: "An assignment to a variable",
    ast.CalibrationGrammarDeclaration: "Pulse-level calibration",
    ast.CalibrationDefinition: "Pulse-level calibration",
    ast.CalibrationStatement: "Pulse-level calibration",
}
#: Braket's channels on one qubit that PennyLane has with the same parameter.
_NOISE = {
    "bit_flip": qml.BitFlip,
    "phase_flip": qml.PhaseFlip,
    "depolarizing": qml.DepolarizingChannel,
    "amplitude_damping": qml.AmplitudeDamping,
    "phase_damping": qml.PhaseDamping,
}
#: About how many gates a control turns one gate into.
_GATES_PER_CONTROL = 8


def circuit_of(code: str) -> QuantumCircuit:
    """Counts the whole program's gates, and only then makes any."""
    reader, statements, gates = _Reader(), [], 0
    scope = ChainMap(dict(expressions.CONSTANTS))
    physical = {name: float(name[1:]) for name in re.findall(r"\$\d+", code)}
    qubits = reader.add_qubits(max(physical.values(), default=-1) + 1)
    scope.update({name: qubits[int(number)] for name, number in physical.items()})
    for line, statement, numbers in statements_of(code):
        with _reporting(line):
            if isinstance(statement, ast.QubitDeclaration) and physical:
                raise not_supported("A mix of $n and declared qubits", "Use one kind.")
            if reader.declare_globally(statement, scope):
                continue
            gates += reader.size([statement], scope.new_child(numbers))
            check_limit("gates", gates)
            statements.append((line, statement, numbers))
    for line, statement, numbers in statements:
        with _reporting(line):
            reader.run([statement], scope.new_child(numbers), reader.circuit)
    return reader.circuit


@contextmanager
def _reporting(line: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError, SyntaxError, QiskitError) as error:
        raise not_valid(f"line {line}: {getattr(error, 'message', error)}") from None


class _Reader:
    def __init__(self) -> None:
        self.circuit = QuantumCircuit()
        self.gates = dict(BUILT_IN)
        #: For each gate that the file defines, about how many gates it expands to.
        self.sizes: dict[str, int] = {}
        self.called: set[str] = set()

    def add_qubits(self, count: float) -> list[Qubit]:
        check_limit("qubits", self.circuit.num_qubits + count)
        qubits = [Qubit() for _ in range(int(count))]
        self.circuit.add_bits(qubits)
        return qubits

    def add_bits(self, count: int) -> list[Clbit]:
        check_limit("classical bits", self.circuit.num_clbits + count)
        register = ClassicalRegister(count)
        self.circuit.add_register(register)
        return list(register)

    def declare_globally(self, node: Any, scope: Scope) -> bool:
        match node:
            case ast.QubitDeclaration(qubit=name, size=size):
                qubits = self.add_qubits(whole(size, scope) if size else 1)
                bind(scope, name, qubits if size else qubits[0])
            case ast.ClassicalDeclaration(type=ast.BitType(size=size), init_expression=None):
                bits = self.add_bits(whole(size, scope) if size else 1)
                bind(scope, node.identifier, bits if size else bits[0])
            case ast.QuantumGateDefinition():
                self.define(node, scope)
            case ast.IODeclaration() if node.io_identifier.name == "input":
                raise InputError("The program has inputs. Give them values in the file, as const.")
            case ast.IODeclaration():
                return self.declare_globally(
                    ast.ClassicalDeclaration(node.type, node.identifier), scope
                )
            case _ if isinstance(node, _VALUES):
                declare(node, scope)
            case _:
                return isinstance(node, ast.Include)
        return True

    def define(self, node: ast.QuantumGateDefinition, scope: Scope) -> None:
        name, qubits = node.name.name, [Qubit() for _ in node.qubits]
        if name in self.sizes:
            raise ValueError(f"the gate '{name}' is defined twice")
        inner = scope.new_child({it.name: at for it, at in zip(node.qubits, qubits, strict=True)})
        self.sizes[name] = 1 + self.size(node.body, inner)
        if name in self.called:
            raise ValueError(f"the gate '{name}' is used before it is defined")

        def body(*angles: float) -> QuantumCircuit:
            circuit = QuantumCircuit(qubits)
            bound = {it.name: angle for it, angle in zip(node.arguments, angles, strict=True)}
            with _reporting(node.span.start_line if node.span else 0):
                self.run(node.body, inner.new_child(bound), circuit)
            return circuit

        make = partial(FileGate, name, len(qubits), body)
        self.gates[name] = Signature(len(node.arguments), len(qubits), make)

    def size(self, block: Sequence[Any], scope: Scope) -> int:
        """About how many gates `block` expands to. Past the limit, any larger number."""
        gates = 0
        for node in block:
            match node:
                case ast.ForInLoop():
                    gates += self.loop_size(node, scope)
                case ast.Box(body=body) | ast.CompoundStatement(statements=body):
                    gates += self.size(body, scope.new_child())
                case ast.BranchingStatement():
                    blocks = node.if_block, node.else_block
                    gates += 1 + sum(self.size(each, scope.new_child()) for each in blocks)
                case ast.QuantumGate():
                    gates += self.call_size(node, scope) * max(widths_of(node.qubits, scope))
                case ast.QuantumBarrier() | ast.DelayInstruction():
                    width = sum(widths_of(node.qubits, scope)) or self.circuit.num_qubits
                    gates += barrier_size(width) if isinstance(node, ast.QuantumBarrier) else width
                case ast.QuantumReset(qubits=qubits):
                    gates += sum(widths_of([qubits], scope))
                case ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement(qubit=qubits)):
                    gates += sum(widths_of([qubits], scope))
                case _ if isinstance(node, _VALUES):
                    declare(node, scope)
                    gates += 1
                case ast.QuantumPhase() | ast.Pragma():
                    gates += 1
                case _:
                    kind = type(node)
                    raise not_supported(
                        _NOT_SUPPORTED.get(kind, f"A statement of the kind {kind.__name__}")
                    )
        return gates

    def loop_size(self, loop: ast.ForInLoop, scope: Scope) -> int:
        """A round counts as a gate if it has none, or an empty loop could run for hours."""
        values, counter = values_of(loop.set_declaration, scope), loop.identifier.name
        if values[LIMITS["gates"] :]:
            raise past_limit("gates")
        if counter not in scope:
            # Where the counter decides no size, one round tells them all.
            with suppress(UndefinedError):
                return max(1, len(values) * max(1, self.size(loop.block, scope.new_child())))
        gates = 1
        for value in values:
            gates += max(1, self.size(loop.block, scope.new_child({counter: value})))
            check_limit("gates", gates)
        return gates

    def call_size(self, call: ast.QuantumGate, scope: Scope) -> int:
        if call.name.name not in self.gates:
            raise ValueError(f"the gate '{call.name.name}' is not defined")
        self.called.add(call.name.name)
        size = self.sizes.get(call.name.name, 1)
        for modifier in call.modifiers:
            if modifier.modifier.name == "pow" and len(call.qubits) > 2:
                # A power that is the gate's argument is counted once it is known.
                with suppress(UndefinedError):
                    size *= max(1, abs(int(value_of(modifier.argument, scope, float))))
            elif modifier.modifier.name.endswith("ctrl"):
                controls = whole(modifier.argument, scope) if modifier.argument else 1
                size *= max(1, controls) * (_GATES_PER_CONTROL if size * controls > 1 else 1)
        return size

    def run(self, block: Sequence[Any], scope: Scope, circuit: QuantumCircuit) -> None:
        for node in block:
            match node:
                case ast.QuantumGate() | ast.QuantumPhase():
                    self.apply(node, scope, circuit)
                case ast.ForInLoop():
                    for value in values_of(node.set_declaration, scope):
                        self.run(
                            node.block, scope.new_child({node.identifier.name: value}), circuit
                        )
                case ast.Box(body=body) | ast.CompoundStatement(statements=body):
                    self.run(body, scope.new_child(), circuit)
                case ast.BranchingStatement():
                    self.branch(node, scope, circuit)
                case ast.QuantumBarrier():
                    qubits = bits_of(node.qubits, scope) or circuit.qubits
                    circuit.append(Barrier(len(qubits)), qubits)
                case ast.DelayInstruction(duration=ast.DurationLiteral(value=time, unit=unit)):
                    circuit.append(
                        Delay(time, unit.name), [bits_of(node.qubits, scope) or circuit.qubits]
                    )
                case ast.DelayInstruction():
                    raise not_supported("A computed delay", "Write its length, such as 100ns.")
                case ast.QuantumReset():
                    circuit.append(Reset(), [operand_of(node.qubits, scope)])
                case ast.QuantumMeasurementStatement(target=None):
                    raise not_supported("A measurement into no bit", "Assign it: c = measure q;")
                case ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement(qubit=qubit)):
                    qubits, bits = (
                        bits_of([qubit], scope),
                        bits_of([node.target], scope, Clbit),
                    )
                    if len(qubits) != len(bits):
                        raise ValueError(f"{len(qubits)} qubits are measured into {len(bits)} bits")
                    circuit.append(Measure(), [qubits], [bits])
                case ast.Pragma():
                    self.obey_braket(node.command, scope)
                case _:
                    declare(node, scope)

    def branch(self, node: ast.BranchingStatement, scope: Scope, circuit: QuantumCircuit) -> None:
        condition = condition_of(node.condition, scope)
        if not condition.bits:
            block = node.if_block if condition.rows else node.else_block
            self.run(block, scope.new_child(), circuit)
            return
        then, otherwise = circuit.copy_empty_like(), circuit.copy_empty_like()
        self.run(node.if_block, scope.new_child(), then)
        self.run(node.else_block, scope.new_child(), otherwise)
        test = as_expression(condition, {bit: bit for bit in condition.bits})
        circuit.if_else(test, then, otherwise, circuit.qubits, circuit.clbits)

    def apply(self, call: Any, scope: Scope, circuit: QuantumCircuit) -> None:
        if isinstance(call, ast.QuantumPhase):
            gate = library.GlobalPhaseGate(value_of(call.argument, scope))
        else:
            signature = self.gates[call.name.name]
            if len(call.arguments) != signature.angles:
                raise ValueError(f"{call.name.name} takes {signature.angles} angles")
            gate = signature.make(*(float(value_of(angle, scope)) for angle in call.arguments))
            if isinstance(gate, FileGate) and (call.modifiers or circuit is not self.circuit):
                # Qiskit controls a gate by its name, if it knows one so named.
                gate.name = f"own {gate.name}"
        for modifier in reversed(call.modifiers):
            gate = _modified(gate, modifier, scope, len(call.qubits))
        operands = [operand_of(operand, scope) for operand in call.qubits]
        if isinstance(call, ast.QuantumPhase):
            operands = operands[: gate.num_qubits]
        if len(operands) != gate.num_qubits:
            raise ValueError(f"{gate.name} acts on {gate.num_qubits} qubits, not {len(operands)}")
        widths = {len(operand) for operand in operands if isinstance(operand, list)}
        if len(widths) > 1:
            raise ValueError("a gate acts on registers of different sizes")
        for at in range(widths.pop() if widths else 1):
            qubits = [it[at] if isinstance(it, list) else it for it in operands]
            if len(set(qubits)) < len(qubits):
                raise ValueError("a gate acts on one qubit twice")
            circuit._append(CircuitInstruction(gate, qubits))

    def obey_braket(self, pragma: str, scope: Scope) -> None:
        """Braket writes matrices, noise and results as pragmas. Other pragmas change no outcome."""
        found = re.fullmatch(
            r"braket\s+(unitary\(.*\)|result\s+\w+|noise(?:\s+\w+\s*\(.*\))?)(.*)", pragma.strip()
        )
        if not found or re.search(
            "state_vector|amplitude|density_matrix|probability( all)?$", pragma
        ):
            return
        kind, targets = found.groups()
        noise = re.fullmatch(r"noise\s+(\w+)\s*\(([-+.\de\s]+)\)", kind)
        if kind.startswith("noise") and not (noise and noise[1] in _NOISE):
            raise not_supported("This kind of noise", f"Use one of {', '.join(_NOISE)}.")
        if not (noise or kind.startswith("unitary")) and not kind.endswith("probability"):
            raise not_supported("A result on an observable", "Rotate to its basis, and measure.")
        ((_, barrier, _),) = statements_of(f"barrier {targets};")
        qubits = bits_of(barrier.qubits, scope)
        if noise:
            channel = Kraus(_NOISE[noise[1]].compute_kraus_matrices(float(noise[2])))
            self.circuit.append(channel.to_instruction(), [qubits])
        elif kind.startswith("unitary"):
            matrix = literal_eval(kind.removeprefix("unitary").replace("im", "j"))
            self.circuit.unitary(matrix, qubits[::-1])
        else:
            self.circuit.measure(qubits, self.add_bits(len(qubits)))


def _modified(gate: Gate, modifier: Any, scope: Scope, width: int) -> Gate:
    kind = modifier.modifier.name
    if kind == "inv":
        return gate.inverse()
    if kind == "pow":
        power = value_of(modifier.argument, scope, float)
        if gate.num_qubits > 2 and power == int(power):
            check_limit("gates", abs(power))
            step = (gate if power > 0 else gate.inverse(), *range(gate.num_qubits))
            return composed(gate.num_qubits, *[step] * abs(int(power)))
        if gate.num_qubits > DENSE_WIRES:
            raise not_supported(f"A fractional power of a gate on over {DENSE_WIRES} qubits")
        return gate.power(power) if power == int(power) else _principal_power(gate, power)
    controls = whole(modifier.argument, scope) if modifier.argument else 1
    if not 0 < controls <= width - gate.num_qubits:
        raise ValueError(f"{controls} controls do not fit the gate's qubits")
    state = 2**controls - 1 if kind == "ctrl" else 0
    return gate.control(controls, ctrl_state=state, annotated=False)


def _principal_power(gate: Gate, power: float) -> Gate:
    """OpenQASM takes eigenphases in (−π, π]. Qiskit multiplies a rotation's angle as it stands."""
    scaled, principal = gate.power(power), Operator(gate).power(power)
    overlap = np.vdot(Operator(scaled).data, principal.data) / 2**gate.num_qubits
    if abs(overlap - 1) < 1e-9:
        return scaled
    if abs(overlap) > 1 - 1e-12:
        return composed(gate.num_qubits, (scaled, *range(gate.num_qubits)), phase=np.angle(overlap))
    return library.UnitaryGate(principal)
