"""What every public call does around its algorithm: devices, noise, budget, seeds and journal."""

import math
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.algorithms.paired.grouping import measured_mean
from qlearn.api.journals import Placement, digest, open_journal
from qlearn.api.methods import ASSUMPTIONS, Method
from qlearn.api.options import Options
from qlearn.api.ranking import Ranking
from qlearn.api.results import NOISELESS, ON_DEVICE
from qlearn.api.tariffs import Allowance
from qlearn.backends.backend import Backend
from qlearn.backends.billing import Billing
from qlearn.backends.devices.profiles import NOISE_LEVELS
from qlearn.backends.exact import ExactBackend, is_exact
from qlearn.backends.handle import MeteredArms
from qlearn.backends.journal import Journal
from qlearn.backends.replay import Replay
from qlearn.base import checks
from qlearn.base.angles import Floats, mean_of
from qlearn.base.errors import InputError
from qlearn.base.ledger import Ledger
from qlearn.base.measurements import Amplified, Measurement
from qlearn.base.progress import Reporter, reporting
from qlearn.base.protocols import Arms
from qlearn.base.rewards import Rewards
from qlearn.base.views import ArmsView
from qlearn.oracles.arm_set import ArmSet

if TYPE_CHECKING:
    from qlearn.backends.arm_circuits import ArmCircuits
    from qlearn.backends.builder import Builder
    from qlearn.backends.devices.target import Target

DEFAULT_DEVICE = "lightning.qubit"
_SPEED_UP = (
    "The device is not known to be ideal, so no Grover steps were used. If it has no noise, set "
    'noise to "none" for the quantum speed-up. Otherwise, estimate and best_arm can find the '
    "noiseless mean with mitigate."
)


class Setup:
    """Arms on their devices, with what may be assumed of them. Making one runs nothing."""

    def __init__(self, arm_set: ArmSet, options: Options) -> None:
        self.ranking = Ranking.checked(arm_set, options.rank)
        self.arm_set, self.options = self.ranking.arm_set, options
        own = [source.device_for(options.device) for source in arm_set.sources]
        devices = [DEFAULT_DEVICE if each is None else each for each in own]
        #: One for each arm, or none on the exact backend.
        self.targets = _targets(devices)
        self.distinct = list(dict.fromkeys(self.targets))
        # Simulated runs each have a handle of their own, and ask for the same circuits.
        self.gate_counts = cache(self._gate_counts)
        self.durations = cache(self._duration)
        self.allowance = Allowance.checked(options, self.targets, len(arm_set.sources))

        if not isinstance(options.shortcut, bool | np.bool_):
            raise InputError(f"shortcut must be True or False, not {options.shortcut!r}.")
        if not (options.shortcut or self.targets):
            raise InputError(
                '"exact" runs no gates, so it cannot do without the shortcut. Name a simulator, '
                "such as lightning.qubit."
            )
        self.noise = checks.choice("noise", options.noise, ("auto", *NOISE_LEVELS))
        self._noise_is_given = self.noise != "auto"
        if not self._noise_is_given:
            levels = [target.profile.noise for target in self.distinct]
            self.noise = max(levels, key=NOISE_LEVELS.index, default="none")
        if options.mitigate and self.noise == "any":
            if self._noise_is_given:
                raise InputError(
                    'mitigate rests on a model of the noise, and noise="any" allows none. Leave '
                    "out one of the two."
                )
            self.noise = "decay"
        depths: list[float] = [target.profile.limits.depth or math.inf for target in self.distinct]
        if options.max_depth is not None:
            depths.append(checks.count("max_depth", options.max_depth))
        self.max_depth = 1 if self.noise == "any" else min(depths, default=math.inf)

    @cached_property
    def circuits(self) -> "ArmCircuits":
        from qlearn.backends.arm_circuits import ArmCircuits

        return ArmCircuits(self.builders, self.targets, self.options.shortcut)

    def true_means(self) -> Floats | None:
        """Each arm's mean in a plain run on its device, or None if that cannot be known exactly."""
        chances = [
            mean_of(source.angle())
            if not self.targets or self.targets[arm].ideal
            else self._noisy_mean(arm)
            for arm, source in enumerate(self.arm_set.sources[: len(self.arm_set.names)])
        ]
        return None if None in chances else self.arm_set.in_units(np.array(chances))

    def _noisy_mean(self, arm: int) -> float | None:
        if self.builders[arm].plain_run == Amplified(1):
            return self.circuits.plain_chance(arm)
        assert self.rewards
        mean = measured_mean(self.rewards.of([arm]), partial(self.circuits.law, arm))
        return None if mean is None else self.rewards.origin + mean

    @cached_property
    def rewards(self) -> Rewards | None:
        """What a reading of each arm is worth, if the arms have rewards."""
        rewards = self.arm_set.rewards(self.targets)
        return rewards and replace(
            rewards, noisy_gates=self.noise != "none", by_magnitude=self.ranking.is_signed
        )

    @cached_property
    def builders(self) -> list["Builder"]:
        return [source.builder() for source in self.arm_set.sources]

    def _gate_counts(self, arm: int, measurement: Measurement) -> tuple[int, int]:
        if self.targets:
            return self.circuits.gate_counts(arm, measurement)
        from qlearn.circuits.gates import gate_counts

        return gate_counts(self.builders[arm].tape(measurement, 1, False).operations)

    def _duration(self, arm: int, measurement: Measurement) -> float | None:
        return self.circuits.duration(arm, measurement) if self.targets else None

    def connect(self) -> None:
        """Learn the limits and prices that the devices tell, and forget what was assumed."""
        given = None if self.options.tariff is None else self.allowance.tariffs[0]
        for target in self.distinct:
            target.connect(given)
        self.allowance = Allowance.checked(self.options, self.targets, len(self.arm_set.sources))
        if not all(target.local for target in self.distinct):
            for known in self.gate_counts, self.circuits.gate_counts, self.durations:
                known.cache_clear()

    def backend(self, rng: np.random.Generator, runs_originals: bool = True) -> Backend:
        if not self.targets:
            angles = [source.angle() for source in self.arm_set.sources]
            return ExactBackend(angles, rng, self.arm_set.reading_law)
        from qlearn.backends.device import DeviceBackend
        from qlearn.backends.shortcut import ShortcutBackend

        if not self.options.shortcut:
            return DeviceBackend(self.circuits, rng, runs_originals)
        return ShortcutBackend(self.circuits, rng, runs_originals, self.allowance.unit is not None)

    def handle(
        self,
        backend: Backend,
        ledger: Ledger,
        rng: np.random.Generator,
        allowance: Allowance | None = None,
        replay: Replay | None = None,
        keeps_values: bool = True,
    ) -> MeteredArms:
        """Without `keeps_values`, methods toss a coin for each reward, as those of 0.1.0 did."""
        rewards = self.rewards if keeps_values else None
        tariffs = (allowance or self.allowance).tariffs
        billing = Billing(backend, tariffs, self.gate_counts, self.durations)
        return MeteredArms(
            backend,
            ledger,
            self.max_depth,
            billing=billing,
            replay=replay,
            rng=rng,
            rewards=rewards,
        )

    @contextmanager
    def open(
        self,
        settings: dict[str, Any],
        unit: str = "queries",
        version_1_settings: dict[str, Any] | None = None,
    ) -> Iterator["Session"]:
        """`settings` are what a journal must share with the run that resumes it.

        `version_1_settings` are those that 0.1.0 gave the same call, where they differ.
        """
        if paid := [target.name for target in self.distinct if not target.local]:
            self.allowance.require_limit(paid[0])
        self.connect()
        options, allowance = self.options, self.allowance
        entropy = int(checks.generator(options.seed).integers(2**63))
        with ExitStack() as stack:
            progress = stack.enter_context(reporting(options.progress, unit, allowance.budget))
            book = None
            if paid or options.journal is not None:
                identities = [stack.enter_context(each.identity()) for each in self.distinct]
                placement = Placement(self.circuits if self.targets else None, identities)
                shared = self._journal_settings()
                both = settings | shared, (version_1_settings or settings) | shared
                book = open_journal(options, allowance, placement, *both, entropy)
                stack.callback(book.close)
                entropy = book.entropy
            is_version_1 = bool(book and book.began_in_version_1)
            if is_version_1:
                allowance = replace(allowance, tariffs=(), unit=None)
            for arm in range(len(self.targets)):
                self.circuits.layout(arm)
            # A resumed simulator must not repeat the draws that are already in the journal.
            world = np.random.default_rng([entropy, 1, len(book.jobs) if book else 0])
            backend = self.backend(world, runs_originals=not is_version_1)
            backend.watch = progress.add
            replay = Replay(backend, book) if book else None
            ledger = allowance.ledger(len(self.arm_set.sources))
            learner, chooser = (np.random.default_rng([entropy, use]) for use in (0, 2))
            arms = self.handle(backend, ledger, chooser, allowance, replay, not is_version_1)
            session = Session(
                self, arms, ledger, learner, progress, book, replay, allowance, backend
            )
            try:
                yield session
            except BaseException as error:
                if book:
                    error.add_note(f"Outcomes so far are in {book.path}. Repeat the call to go on.")
                raise
            if book and not session.ran_out:
                book.finish()

    def _journal_settings(self) -> dict[str, Any]:
        seed = self.options.seed
        devices = [
            (each.name, each.plugin, each.options, each.channels.stored())
            for each in (target.profile for target in self.targets)
        ]
        return self.ranking.settings | {
            "oracles": digest([source.fingerprint() for source in self.arm_set.sources]),
            "devices": digest(devices),
            "noise": self.noise,
            "max_depth": None if math.isinf(self.max_depth) else self.max_depth,
            "seed": int(seed) if isinstance(seed, int | np.integer) else None,
        }

    def conditions(self) -> dict[str, Any]:
        unseeded = [target.name for target in self.distinct if not target.seeded]
        notes = [f"{name} cannot be seeded, so its draws do not repeat." for name in unseeded]
        if self.noise == "any" and not self._noise_is_given:
            notes.append(_SPEED_UP)
        return {
            "device": ", ".join(dict.fromkeys(target.name for target in self.distinct)) or "exact",
            "noise": self.noise,
            "seeded": not unseeded,
            "physical_qubits": {
                name: layout
                for arm, name in enumerate(self.arm_set.names)
                if self.targets
                and (layout := self.circuits.layouts.get(arm))
                and not self.targets[arm].driver.is_uniform
            },
            "notes": tuple(notes),
        }


@dataclass
class Session:
    """An open run. An algorithm gets `arms` and `rng`, and nothing else."""

    setup: Setup
    handle: MeteredArms
    ledger: Ledger
    rng: np.random.Generator
    #: Shows the queries spent.
    progress: Reporter
    _journal: Journal | None
    _replay: Replay | None
    _allowance: Allowance
    _backend: Backend
    #: Set this if the budget ended the run, so that its journal stays open to a larger one.
    ran_out: bool = False

    @property
    def began_in_version_1(self) -> bool:
        """Whether it continues a journal of 0.1.0, and so must ask what that release would."""
        return bool(self._journal and self._journal.began_in_version_1)

    @property
    def took_shortcut(self) -> bool:
        return bool(self._backend.shortcuts)

    @property
    def arms(self) -> Arms:
        """The handle, on which the arms that rank best have the highest means."""
        return self.setup.ranking.view(self.handle)

    @property
    def arms_with_progress(self) -> Arms:
        """The same, for an algorithm that yields no rounds: each batch shows the progress."""
        return ArmsView(self.arms, watch=lambda *_: self.progress(self.handle.spent))

    @property
    def queries_per_arm(self) -> dict[Hashable, int]:
        # A strong oracle's own count follows those of the named arms.
        return dict(zip(self.setup.arm_set.names, self.ledger.per_arm, strict=False))

    def report(self, method: Method, notes: tuple[str, ...] = ()) -> dict[str, Any]:
        """The fields of `qlearn.api.results.Run`."""
        book, ledger, unit = self._journal, self.ledger, self._allowance.unit
        lost, conditions = book.lost_queries if book else 0, self.setup.conditions()
        cost = book.paid.cost if book else ledger.cost
        is_noiseless = self.setup.options.mitigate or self.setup.noise == "none"
        conditions["notes"] += notes + tuple(self._backend.shortcuts)
        if lost:
            conditions["notes"] += (
                f"{lost:,} of the queries were sent in jobs whose results were lost.",
            )
        return {
            "method": method.name,
            "assumes": ASSUMPTIONS[method.noise_tolerance],
            "about": NOISELESS if is_noiseless else ON_DEVICE,
            "queries": ledger.spent + lost,
            "jobs": len(book.jobs) if book else ledger.jobs,
            "shots": book.shots if book else ledger.shots,
            "cost": None if unit is None else cost,
            "unit": unit or "",
            "batches": self.handle.batches,
            "shortcut": self.took_shortcut,
            "journal": str(book.path) if book else None,
            "replayed_queries": self._replay.replayed if self._replay else 0,
            **conditions,
        }


def _targets(devices: list[Any]) -> list["Target"]:
    if all(map(is_exact, devices)):
        return []
    if any(map(is_exact, devices)):
        raise InputError('"exact" cannot be mixed with devices. Give those arms lightning.qubit.')
    from qlearn.backends.devices.target import Target, resolve

    keys = [each if isinstance(each, str | PathLike) else id(each) for each in devices]
    distinct = dict(zip(keys, devices, strict=True))
    targets = {key: Target(*resolve(each)) for key, each in distinct.items()}
    return [targets[key] for key in keys]
