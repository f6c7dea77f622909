"""What every public call does around its algorithm: devices, noise, budget, seeds and journal."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import ArmSet
from qlearn.backends.analytic import AnalyticBackend, is_exact
from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend
from qlearn.backends.drawing import DrawingBackend, DrawnArm
from qlearn.base import checks
from qlearn.base.angles import Floats, mean_of
from qlearn.base.digests import digest
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Measurement
from qlearn.base.progress import Reporter, reporting
from qlearn.base.protocols import NOISE_LEVELS, Arms
from qlearn.base.rewards import Rewards
from qlearn.base.views import ArmsView
from qlearn.execution.allowance import Allowance
from qlearn.execution.billing import Billing
from qlearn.execution.executor import Executor
from qlearn.execution.ledger import Ledger
from qlearn.execution.replay import Replay
from qlearn.execution.runs import OpenRun, open_run
from qlearn.methods.paired.grouping import measured_mean
from qlearn.methods.registry import ASSUMPTIONS, NamedMethod
from qlearn.questions.options import Options
from qlearn.questions.price_notes import price_notes
from qlearn.questions.ranking import Ranking
from qlearn.questions.results import NOISELESS, ON_DEVICE

if TYPE_CHECKING:
    from qlearn.backends.drivers.target import Target
    from qlearn.backends.placed_arms import PlacedArms

DEFAULT_DEVICE = "lightning.qubit"
_SPEED_UP = (
    "The device may be noisy, so each shot ran its circuit just once. If it has no noise, "
    'noise="none" gives a quantum speed-up. If it has, mitigate=True lets estimate and best_arm '
    "correct for it."
)
_DRY_RUN = "; a dry run shows what to expect"
_LOST = "{:,} of the queries were sent in jobs whose results were lost."
_UNUSED = "{:,} of the queries were paid for by earlier calls, and were of no use to {}."


class Setup:
    """Arms on their devices, with what may be assumed of them. Making one runs nothing."""

    def __init__(self, arm_set: ArmSet, options: Options) -> None:
        self.ranking = Ranking.checked(arm_set, options.rank)
        self.arm_set, self.options = self.ranking.arm_set, options
        own = [arm.device_for(options.device) for arm in arm_set.arms]
        default = _default_device(arm_set.arms, options.device)
        devices = [default if each is None else each for each in own]
        #: One for each arm, or none on the exact backend.
        self.targets = _targets(devices)
        self.distinct = list(dict.fromkeys(self.targets))
        # Simulated runs each have a handle of their own, and ask for the same circuits.
        self.gate_counts = cache(self._gate_counts)
        self.durations = cache(self._duration)
        self.allowance = Allowance.checked(options.funds, self.targets, len(arm_set.arms))
        self._check_devices()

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
            # A sampler may be a laboratory.
            levels += ["any"] * (not all(arm.is_known for arm in self.arms))
            self.noise = max(levels, key=NOISE_LEVELS.index, default="none")
        if options.mitigate:
            remedy = "Leave it out, to find the mean with the noise."
            arm_set.require_inverses("mitigate runs an arm", remedy)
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
        if self.noise == "any" or any(arm.why_irreversible for arm in self.arms):
            depths.append(1)
        self.max_depth = min(depths, default=math.inf)

    @property
    def arms(self) -> Sequence[Arm]:
        return self.arm_set.arms

    @cached_property
    def placed(self) -> "PlacedArms":
        from qlearn.backends.placed_arms import PlacedArms

        return PlacedArms(self.arms, self.targets, self.options.shortcut)

    def _check_devices(self) -> None:
        """Refuse an arm that its device cannot run, or that its tariff cannot price."""
        for arm, target in zip(self.arms, self.targets, strict=False):
            if arm.needs:
                target.require(arm.needs)
        for arm, tariff in zip(self.arms, self.allowance.tariffs, strict=False):
            if tariff and tariff.counts_gates and not arm.is_known:
                raise InputError(
                    "The tariff counts gates, which are not known of a sampler's shots. Give a "
                    "tariff by jobs and shots."
                )

    def true_means(self) -> Floats | None:
        """Each arm's mean in a plain run on its device, or None if that cannot be known exactly."""
        if not all(arm.is_known for arm in self.arms):
            return None
        chances = [
            mean_of(each.angle())
            if not self.targets or self.targets[arm].ideal
            else self._noisy_mean(arm)
            for arm, each in enumerate(self.arms[: len(self.arm_set.names)])
        ]
        return None if None in chances else self.arm_set.in_units(np.array(chances))

    def _noisy_mean(self, arm: int) -> float | None:
        given: Any = self.arms[arm]
        if given.weights is not None:
            return given.mean_by(partial(self.placed.law, arm))
        if given.plain_run == Amplified(1):
            return self.placed.plain_chance(arm)
        assert self.rewards
        mean = measured_mean(self.rewards.of([arm]), partial(self.placed.law, arm))
        return None if mean is None else self.rewards.origin + mean

    @cached_property
    def rewards(self) -> Rewards | None:
        """What a reading of each arm is worth, if the arms have rewards."""
        rewards = self.arm_set.rewards(self.targets)
        return rewards and replace(
            rewards, noisy_gates=self.noise != "none", by_magnitude=self.ranking.is_signed
        )

    def _gate_counts(self, arm: int, measurement: Measurement) -> tuple[int, int]:
        if self.targets:
            return self.placed.gate_counts(arm, measurement)
        from qlearn.circuits.gates import gate_counts

        return gate_counts(self.arms[arm].tape(measurement, 1, False).operations)

    def _duration(self, arm: int, measurement: Measurement) -> float | None:
        return self.placed.duration(arm, measurement) if self.targets else None

    def connect(self) -> None:
        """Learn the limits and prices that the devices tell, and forget what was assumed."""
        given = None if self.options.tariff is None else self.allowance.tariffs[0]
        for target in self.distinct:
            target.connect(given)
        self.allowance = Allowance.checked(self.options.funds, self.targets, len(self.arms))
        self._check_devices()
        if not all(target.local for target in self.distinct):
            for known in self.gate_counts, self.placed.gate_counts, self.durations:
                known.cache_clear()

    def backend(self, rng: np.random.Generator) -> Backend:
        backend = self._of_circuits(rng)
        is_drawn = any(isinstance(arm, DrawnArm) for arm in self.arms)
        return DrawingBackend(backend, self.arms, rng) if is_drawn else backend

    def _of_circuits(self, rng: np.random.Generator) -> Backend:
        if not self.targets:
            angles = [arm.angle() if arm.is_known else math.nan for arm in self.arms]
            return AnalyticBackend(angles, rng, self.arms)
        from qlearn.backends.device import DeviceBackend
        from qlearn.backends.shortcut import ShortcutBackend

        if not self.options.shortcut:
            return DeviceBackend(self.placed, rng)
        return ShortcutBackend(self.placed, rng, self.allowance.unit is not None)

    def handle(
        self,
        backend: Backend,
        ledger: Ledger,
        rng: np.random.Generator,
        allowance: Allowance | None = None,
        replay: Replay | None = None,
        tag: str = "qlearn",
    ) -> Executor:
        tariffs = (allowance or self.allowance).tariffs
        billing = Billing(
            backend,
            tariffs,
            self.gate_counts,
            self.durations,
            lambda arm: self.arms[arm].plain_run,
            {at: arm.weights for at, arm in enumerate(self.arms) if arm.weights is not None},
        )
        handle = Executor(backend, ledger, self.max_depth, billing, replay, rng, self.rewards, tag)
        for number, (name, arm) in enumerate(zip(self.arm_set.names, self.arms, strict=False)):
            if arm.why_irreversible:
                handle.keep_to_plain_runs(number, name, arm.why_irreversible)
        return handle

    def fingerprint_where_placed(self, arm: Arm) -> str:
        """For an added arm. Under noise, its wires and its gates as they were written matter."""
        if all(target.ideal for target in self.distinct) or not (original := arm.original):
            return digest(arm.fingerprint())
        return digest((arm.fingerprint(), self.targets[0].fixed_layout(original), original.outline))

    def grow(self, arm_set: ArmSet) -> None:
        """Take in the last arm of `arm_set`, with the device and the tariff of the first."""
        self.arm_set, self.ranking = arm_set, replace(self.ranking, arm_set=arm_set)
        self.targets += self.targets[:1]
        tariffs = self.allowance.tariffs
        self.allowance = replace(self.allowance, tariffs=[*tariffs, *tariffs[:1]])
        vars(self).pop("rewards", None)

    @contextmanager
    def open(self, settings: dict[str, Any], unit: str = "queries") -> Iterator["Session"]:
        """`settings` are what a journal must share with the run that resumes it.

        They also give the "method", which may differ, and whether it "is_default".
        """
        if paid := [target.name for target in self.distinct if not target.local]:
            self.allowance.require_limit(paid[0], "a budget of queries", _DRY_RUN)
        self.connect()
        options, allowance, settings = self.options, self.allowance, dict(settings)
        header = {
            "method": settings.pop("method", None),
            "is_default": settings.pop("is_default", True),
            "arms": list(map(str, self.arm_set.names)),
        }

        def describe() -> tuple[dict[str, Any], "PlacedArms | None"]:
            return settings | self._journal_settings(), self.placed if self.targets else None

        with (
            reporting(options.progress, unit, allowance.budget) as progress,
            open_run(options.journal, header, options.seed, self.targets, describe) as run,
        ):
            if self.targets:
                self.placed.runs_originals = not run.header.get("on_first_wires")
            for arm in range(len(self.targets)):
                self.placed.layout(arm)
            backend = self.backend(run.device_rng())
            backend.watch = progress.add
            replay, ledger = run.replay(backend), allowance.ledger(len(self.arms))
            arms = self.handle(backend, ledger, run.executor_rng(), allowance, replay, run.tag)
            session = Session(self, arms, ledger, run.method_rng(), progress, replay, backend, run)
            yield session
            run.ran_out = session.ran_out

    def _journal_settings(self) -> dict[str, Any]:
        return self.ranking.settings | {
            "oracles": digest([arm.fingerprint() for arm in self.arms]),
            "noise": self.noise,
            "max_depth": None if math.isinf(self.max_depth) else self.max_depth,
        }

    def conditions(self) -> dict[str, Any]:
        unseeded = [target.name for target in self.distinct if not target.seeded]
        notes = [f"{name} cannot be seeded, so its draws do not repeat." for name in unseeded]
        can_invert = not any(arm.why_irreversible for arm in self.arms)
        if self.noise == "any" and can_invert and not self._noise_is_given:
            notes.append(_SPEED_UP)
        places = [target.name for target in self.distinct] or ["exact"]
        known = {arm.is_known for arm in self.arms}
        places = places * (True in known) + ["your sampler"] * (False in known)
        return {
            "device": ", ".join(dict.fromkeys(places)),
            "noise": self.noise,
            "seeded": not unseeded,
            "physical_qubits": {
                name: layout
                for arm, name in enumerate(self.arm_set.names)
                if self.targets
                and (layout := self.placed.layouts.get(arm))
                and not self.targets[arm].driver.is_uniform
            },
            "notes": tuple(notes),
        }


@dataclass
class Session:
    """An open run. An algorithm gets `arms` and `rng`, and nothing else."""

    setup: Setup
    handle: Executor
    ledger: Ledger
    rng: np.random.Generator
    #: Shows the queries spent.
    progress: Reporter
    _replay: Replay | None
    _backend: Backend
    _run: OpenRun
    #: Set this if the budget ended the run, so that its journal stays open to a larger one.
    ran_out: bool = False

    @property
    def begun_by(self) -> str | None:
        """The method that began the run's journal, or else the call's own."""
        return self._run.header.get("method")

    def rng_of(self, method: str) -> np.random.Generator:
        """`rng`, for a call that goes on with this method in place of the one it opened with."""
        return replace(self._run, method=method).method_rng()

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
        self.handle.pass_over_stored()
        # A strong oracle's own count follows those of the named arms.
        return dict(zip(self.setup.arm_set.names, self.ledger.per_arm, strict=False))

    def add_arm(self, name: Hashable, given: Any) -> int:
        """Add a mean or an oracle to the run, on its one device, and give the new arm's number."""
        setup = self.setup
        arm_set = setup.arm_set.with_arm(name, given)
        first, arm, named = arm_set.arms[0], arm_set.arms[-1], setup.options.device
        if setup.distinct[1:] or arm.device_for(named) != first.device_for(named):
            raise InputError(
                f"Arm {name!r} can join a run only on the one device that all its arms share."
            )
        number = self.handle.add_arm(name, arm, setup.fingerprint_where_placed(arm))
        setup.grow(arm_set)
        self.handle.rewards = setup.rewards
        return number

    def report(self, method: NamedMethod, notes: tuple[str, ...] = ()) -> dict[str, Any]:
        """The fields of `qlearn.questions.results.Run`."""
        self.handle.pass_over_stored()
        ledger, replay, conditions = self.ledger, self._replay, self.setup.conditions()
        is_noiseless = self.setup.options.mitigate or self.setup.noise == "none"
        conditions["notes"] += notes + tuple(self._backend.shortcuts)
        conditions["notes"] += price_notes(self.setup, self.handle.deepest)
        if ledger.lost:
            conditions["notes"] += (_LOST.format(ledger.lost),)
        if replay and replay.unused:
            conditions["notes"] += (_UNUSED.format(replay.unused, method.name),)
        return {
            "method": method.name,
            "assumes": ASSUMPTIONS[method.noise_tolerance],
            "about": NOISELESS if is_noiseless else ON_DEVICE,
            "queries": ledger.spent,
            "jobs": ledger.jobs,
            "shots": ledger.shots,
            "cost": None if ledger.unit is None else ledger.cost,
            "quoted": None if ledger.unit is None else ledger.quoted,
            "unit": ledger.unit or "",
            "batches": self.handle.batches,
            "shortcut": self.took_shortcut,
            "journal": str(replay.journal.path) if replay else None,
            "replayed_queries": replay.replayed if replay else 0,
            **conditions,
        }


def _default_device(arms: Sequence[Arm], named: Any) -> str:
    if not any(arm.is_known for arm in arms):
        if named is not None and not is_exact(named):
            raise InputError("A sampler runs wherever its function does. Leave out device=.")
        return "exact"
    if any(arm.needs for arm in arms):
        from qlearn.circuits.dynamic import CHANNEL

        if any(CHANNEL in arm.needs for arm in arms):
            return "default.mixed"
    return DEFAULT_DEVICE


def _targets(devices: list[Any]) -> list["Target"]:
    if all(map(is_exact, devices)):
        return []
    if any(map(is_exact, devices)):
        raise InputError('"exact" cannot be mixed with devices. Give those arms lightning.qubit.')
    from qlearn.backends.drivers.target import Target, resolve

    keys = [each if isinstance(each, str | PathLike) else id(each) for each in devices]
    distinct = dict(zip(keys, devices, strict=True))
    targets = {key: Target(*resolve(each)) for key, each in distinct.items()}
    return [targets[key] for key in keys]
