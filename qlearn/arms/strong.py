"""One oracle for all arms, with an index register that may be in superposition."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from qlearn.arms.arm_set import ArmSet, as_arm_set
from qlearn.arms.oracle_arms import OracleArm
from qlearn.base import checks
from qlearn.base.errors import InputError

if TYPE_CHECKING:
    from qlearn.arms.indexed import IndexedCircuit


class StrongOracle:
    """A unitary that takes |k⟩|0⟩ to |k⟩ (√μ_k |good⟩ + √(1 − μ_k) |bad⟩), for K arms.

    `best_arm` and `top_arms` take it in place of a list of arms.

    Args:
        source: A list, or a dict by name, of means or oracles. With `index`, your own circuit,
            in any form that `Oracle` takes.
        index: The circuit's wires that hold k, first wire most significant. The circuit must
            leave their value as it is.
        arms: With `index`: the number of arms, or their names. By default, every value of it.
        success: With `index`: `flag`, `good` or `reward`, and `wires` and `reward_range`, as for
            `Oracle`. By default `good` and `reward` read the wires outside the index.

    Raises:
        InputError: There are fewer than two arms, an arm has a device of its own, or the circuit
            changes its index.

    >>> qlearn.StrongOracle({"a": 0.2, "b": 0.7, "c": 0.4})
    <StrongOracle of 3 arms>
    >>> def circuit():
    ...     qml.RY(0.6, "coin")
    ...     qml.CRY(0.5, ["i", "coin"])
    ...     qml.CRY(1.0, ["j", "coin"])
    >>> oracle = qlearn.StrongOracle(circuit, index=["i", "j"], flag="coin", arms=3)
    >>> qlearn.best_arm(oracle, method="strong", seed=1).arm
    1
    """

    def __init__(self, source: Any, *, index: Any = None, arms: Any = None, **success: Any) -> None:
        #: The separate arms that it was built from, or None for a circuit with an index.
        self.members: list[OracleArm] | None = None
        self.names: Sequence[Hashable]
        if index is None:
            arm_set = _separate_arms(source, arms is not None or bool(success))
            self.members = cast(list[OracleArm], arm_set.arms)
            self.names, self.scale = arm_set.names, arm_set.scale
        else:
            from qlearn.arms.indexed import from_circuit

            self.indexed, self.scale = from_circuit(source, index, success)
            self.names = _names(arms, 2**self.indexed.index_width)
        if len(self.names) < 2:
            raise InputError("A strong oracle needs at least two arms. For one, use Oracle.")

    @cached_property
    def indexed(self) -> "IndexedCircuit":
        """The gates. From means or oracles they are built only once a circuit has to run."""
        from qlearn.arms.indexed import from_members

        assert self.members is not None
        return from_members(self.members)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<StrongOracle of {len(self):,} arms>"


def _separate_arms(source: Any, has_options: bool) -> ArmSet:
    if has_options or not isinstance(source, Iterable):
        raise InputError(
            "Give a list or dict of means or oracles alone, or a circuit with the wires that hold "
            "the arm's number: StrongOracle(circuit, index=[0, 1], flag=2)."
        )
    arm_set = as_arm_set(source, is_sampled=False)
    arm_set.require_inverses("A strong oracle runs its arms", "Pass the oracles as a plain list.")
    for name, member in zip(arm_set.names, arm_set.arms, strict=True):
        if member.device is not None:
            raise InputError(
                f"A strong oracle is one circuit on one device, and arm {name!r} has a device of "
                "its own. Leave out its device=, or pass the oracles as a plain list."
            )
    return arm_set


def _names(arms: Any, most: int) -> Sequence[Hashable]:
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        return range(most if arms is None else checks.count("arms", arms, 2, most))
    names = list(arms)
    if not all(isinstance(name, Hashable) for name in names) or len(set(names)) < len(names):
        raise InputError("Give each arm a name of its own, such as a string or a number.")
    if len(names) > most:
        raise InputError(f"The index has {most} values for {len(names)} arms. Add a wire to it.")
    return names
