"""What the drivers share that send native gates to a provider's service."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from qlearn.backends.drivers.driver import Driver, Layout, Task, width_of
from qlearn.backends.drivers.replies import is_client_error
from qlearn.backends.drivers.wrappers import (
    behind_facade,
    refuse_transforms,
)
from qlearn.base.errors import InputError
from qlearn.circuits.original import Original

if TYPE_CHECKING:
    from qlearn.backends.drivers.native import NativeCompiler

#: The key under which a job bears the name of its run.
TAG_KEY = "qlearn-run"


class _ProvidersChoice(tuple[Hashable, ...]):
    """In place of a layout: the provider compiles the circuit, and puts it where it likes."""


class ProviderDriver(Driver):
    """The plugin's device holds the account and the user's options, and runs nothing itself.

    It would wait for each job before it told the job's id, and leave compiling to the provider.
    """

    equal_shots = True

    def identity(self) -> AbstractContextManager[str]:
        # The profile names the machine, and the rest is an account.
        return nullcontext("")

    @cached_property
    def plugin_device(self) -> Any:
        refuse_transforms(self.ready, self.profile.name, "machine")
        device = behind_facade(self.create(1) if self.ready is None else self.ready)
        self.check_options(device)
        return device

    def check_options(self, device: Any) -> None:
        """Refuse the options of the plugin's device under which counts are not those of shots."""

    @property
    def compiler(self) -> "NativeCompiler | None":
        """None for a device that takes no native gates."""
        raise NotImplementedError

    @property
    def is_verbatim(self) -> bool:
        """Whether the user has asked that the device's wires be its physical qubits."""
        return False

    def fixed_layout(self, original: Original) -> Layout | None:
        labels = original.labels
        if original.native is not None and "delay" in original.native.count_ops():
            raise InputError(
                f"{self.profile.name} takes no delays, so it would run another circuit than this "
                "one. Remove them, or use an IBM machine."
            )
        if self.compiler is None:
            # Wires differ only under a simulator's noise model.
            is_noisy = any(self.noise_of(self.plugin_device))
            return super().fixed_layout(original) if is_noisy else None
        if original.is_laid_out:
            return labels
        if original.is_unlabelled or not self.is_verbatim:
            return None
        if not self.wires:
            return labels if all(isinstance(label, Integral) for label in labels) else None
        return tuple(map(self.wires.index, labels)) if super().fixed_layout(original) else None

    def first_wires(self, count: int) -> Layout:
        if self.compiler is None:
            return super().first_wires(count)
        # A journal that is marked `on_first_wires` asks for these, and must stay on its qubits.
        return tuple(range(count)) if self.is_verbatim else _ProvidersChoice()

    def choose_layout(self, task: Task) -> Layout:
        if self.compiler is None:
            return self.first_wires(width_of(task.tape))
        return self.compiler.good_layout(task)

    def native_compiler(self, tasks: Sequence[Task]) -> "NativeCompiler | None":
        """None if the provider is to compile these."""
        return None if isinstance(tasks[0].layout, _ProvidersChoice) else self.compiler

    def is_refusal(self, error: BaseException) -> bool:
        return is_client_error(error)

    def gate_counts(self, task: Task) -> tuple[int, int]:
        if (compiler := self.native_compiler([task])) is None:
            return super().gate_counts(task)
        widths = [len(gate.qubits) for gate in compiler.compile(task).gates]
        return widths.count(1), widths.count(2)
