"""What a reader must know before trusting a stated cost."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Protocol

from qlearn.backends.backend import extrapolated
from qlearn.base.measurements import Measurement, Request
from qlearn.base.tariff import amount
from qlearn.base.text import printable
from qlearn.execution.billing import GateCounts

if TYPE_CHECKING:
    from qlearn.backends.arm import Arm
    from qlearn.backends.drivers.profiles import Profile
    from qlearn.backends.drivers.target import Target
    from qlearn.execution.allowance import Allowance
    from qlearn.questions.options import Options


class _PricedCall(Protocol):
    """The parts of a `Setup` that are read here."""

    options: "Options"
    allowance: "Allowance"
    targets: list["Target"]
    noise: str

    @property
    def arms(self) -> Sequence["Arm"]: ...

    @property
    def gate_counts(self) -> GateCounts: ...


def price_notes(setup: _PricedCall, circuits: Iterable[Request]) -> tuple[str, ...]:
    """The notes for a run of these circuits. Only the deepest of them matters."""
    deepest = max(circuits, key=lambda each: each.measurement.queries, default=None)
    if setup.allowance.unit is None:
        return ()
    notes = deepest and _beyond_machine(setup, *deepest[:2]), _least_price_unknown(setup)
    return tuple(note for note in notes if note)


def _beyond_machine(setup: _PricedCall, arm: int, shot: Measurement) -> str | None:
    """Says so if the plan assumed no noise, and the machine that set the prices cannot run it."""
    if setup.noise != "none" or not setup.allowance.tariffs[arm] or shot.queries == 1:
        return None
    machine = _priced_machine(setup, arm)
    name, limits = printable(machine.name), machine.limits
    one, two = (extrapolated(partial(_gates, setup, arm, width), shot) for width in (0, 1))
    width = setup.arms[arm].width(shot)
    most_gates = min(filter(None, (limits.gates, limits.job_gates)), default=None)
    # A plain mean stands for a circuit that was not given, which has at least one such gate.
    entangling = max(two, shot.queries)
    if limits.wires and width > limits.wires:
        reason = f"it has {limits.wires:,} qubits, and the shot needs {width:,}"
    elif limits.depth and shot.queries > limits.depth:
        reason = f"it takes {limits.depth:,} queries in a shot"
    elif entangling * machine.gate_error > 1:
        counted = f"about {two:,.0f}" if two >= shot.queries else f"{shot.queries:,} or more"
        reason = (
            f"its signal fades within about {1 / machine.gate_error:,.0f} two-qubit gates, and the "
            f"shot has {counted}"
        )
    elif most_gates and one + two > most_gates:
        reason = f"it takes {most_gates:,} gates in a circuit, and the shot has {one + two:,.0f}"
    else:
        return None
    return (
        f"The deepest shot has {shot.queries:,} queries, which is beyond {name}: {reason}. So the "
        'cost is not what this answer would cost on hardware. Set max_depth, or noise="any".'
    )


def _gates(setup: _PricedCall, arm: int, kind: int, shot: Measurement) -> int:
    return setup.gate_counts(arm, shot)[kind]


def _priced_machine(setup: _PricedCall, arm: int) -> "Profile":
    """The machine whose prices the arm runs under. Bare prices get the best shipped machine."""
    from qlearn.backends.drivers.profiles import Profile, find_profile, read_profile, shipped_paths

    given = setup.options.tariff
    if isinstance(given, str | PathLike):
        return find_profile(given)
    if given is None and (own := setup.targets[arm].profile).gate_error:
        return own
    errors = (read_profile(path).gate_error for path in shipped_paths().values())
    return Profile("the best machine that qlearn knows", "", gate_error=min(filter(None, errors)))


def _least_price_unknown(setup: _PricedCall) -> str | None:
    if setup.allowance.max_cost is None:
        return None
    for target, tariff in zip(setup.targets, setup.allowance.tariffs, strict=False):
        if not target.local and tariff and tariff.least_job and not tariff.least_per:
            return (
                "Until a bill shows that the least price is charged once for a job, max_cost must "
                f"leave {amount(tariff.least_job, tariff.unit)} for every circuit of a job. If you "
                'know that it is, give the tariff least_per="job".'
            )
    return None
