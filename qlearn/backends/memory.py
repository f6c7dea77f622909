"""How many qubits a simulator can hold on this machine."""

import psutil

# The state, its probabilities, and the copies made while a gate is applied or shots are drawn.
_BYTES_PER_AMPLITUDE = 16 * 4


def most_wires(density_matrix: bool = False) -> int:
    qubits = (psutil.virtual_memory().total // _BYTES_PER_AMPLITUDE).bit_length() - 1
    return qubits // 2 if density_matrix else qubits


def too_wide(wires: int, most: int, remedy: str) -> str | None:
    if wires <= most:
        return None
    return (
        f"Simulating {wires} qubits would not fit in this machine's memory, which holds {most}. "
        + remedy
    )
