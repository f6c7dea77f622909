"""Play the adversarial bandit, and score it against the best arm."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qlearn import environments, policies
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.io.tables import is_table
from qlearn.base.io.user_code import blamed_on
from qlearn.base.tariff import amount
from qlearn.execution.allowance import Funds
from qlearn.experiments.kinds._kind import Instance, Kind, Trial, Trials, label, labelled, resolved
from qlearn.policies.amplified import DEVICE_SETTINGS, NOISY_SHOTS
from qlearn.policies.learner import runs_circuits
from qlearn.policies.players import is_its_learner
from qlearn.policies.simulation import as_environment, run_shape, simulate

_PLAY_SETTINGS = ("horizon", "delay", "untold", "loss_range", "memory", "floor")
# Up to about this many, the trials of a batch take no longer than one.
_BATCH = 50
# On queues each trial takes its own time, and a batch shares only the providers' arithmetic.
_QUEUES_BATCH = 5


class Offloading(Kind):
    name = "offloading"
    subject = "environment"
    settings = ("rounds", "checkpoints", "batch", "against", *_PLAY_SETTINGS, *DEVICE_SETTINGS)
    methods_have_settings = True
    measures = ("regret", "loss")
    clock = "round"

    def instance(self, subject: Any, options: dict[str, Any], folder: Path) -> Instance:
        settings = {key: resolved(value, folder) for key, value in options.items()}
        if is_table(subject):
            trace: Any = environments.make("trace", path=folder / subject, **settings)
            return Instance(
                labelled(Path(subject).stem, options), trace, (trace.losses, trace.arms)
            )
        found = resolved(subject, folder)
        name = labelled(label(subject), options)
        if isinstance(found, str):
            found = checks.choice("environment", found, environments.ENVIRONMENTS)
            if found == "trace":
                raise InputError('Name a trace by its file, as in environment = "costs.csv".')
            return Instance(
                name, environments.make(found, **settings), (found, sorted(settings.items()))
            )
        if callable(found):
            with blamed_on(label(subject)):
                found = found(**settings)
        elif settings:
            raise InputError(f"{label(subject)} is already built. Leave out its settings.")
        environment: Any = as_environment(found)
        if not _has_queues(environment) and getattr(environment, "default_trials", 1) > 1:
            raise InputError(
                "A study draws its own trials. Give losses shaped (rounds, arms), or an "
                "environment, or pass this array to simulate."
            )
        return Instance(name, environment, found)

    def method_identity(self, method: Any) -> Any:
        kinds = policies.POLICIES | policies.BALANCERS
        return next((name for name, each in kinds.items() if each is method), method)

    def fitted(self, trial: Trial) -> Trial:
        policy = policies.named(trial.method) if isinstance(trial.method, str) else trial.method
        if not callable(policy):
            raise InputError(f"A policy is a name or a class, not this {type(policy).__name__}.")
        trial = replace(trial, method=policy)
        return trial if trial.device != "exact" and _has_circuit(policy) else _on_exact(trial)

    def batch_size(self, trial: Trial) -> int:
        # Circuits run one at a time, so a batch on a device would only pay for unwanted trials.
        usual = _QUEUES_BATCH if _has_queues(trial.instance) else _BATCH
        size = checks.count("batch", trial.settings.get("batch", usual))
        return size if trial.device == "exact" else 1

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        result = self._simulate(trial, rng, self.batch_size(trial), journal)
        # On a device, a batch is one trial. A class that is no `Policy` does not count its shots.
        bill: dict[str, Any] = {"queries": result.shots_spent} if journal and result.jobs else {}
        if result.cost is not None:
            bill |= {"cost": result.cost, "unit": result.unit, "jobs": result.jobs}
        rows = [
            {"regret": regret[-1], "loss": loss[-1], "curve": regret.round(4)} | bill
            for regret, loss in zip(result.regret, result.loss, strict=True)
        ]
        if result.percentile_99 is not None:
            for row, tail in zip(rows, result.percentile_99, strict=True):
                row["percentile_99"] = tail
        return Trials(rows, result.checkpoints.tolist())

    def check(self, trial: Trial, journal: Path | None) -> None:
        _, rounds = run_shape(trial.instance, 1, trial.settings.get("rounds"))
        if trial.device != "exact":
            _check_affordable(trial, rounds)
        brief = trial.with_settings(rounds=min(rounds, 2))
        self._simulate(brief if journal is None else _on_exact(brief), np.random.default_rng(0), 1)

    def _simulate(
        self, trial: Trial, rng: np.random.Generator, trials: int, journal: Path | None = None
    ) -> Any:
        settings = {key: value for key, value in trial.settings.items() if key != "batch"}
        # TOML has no way to write None.
        if str(settings.get("loss_range", "")).lower() == "none":
            settings["loss_range"] = None
        if trial.device != "exact":
            settings["device"] = trial.device
        if journal and is_its_learner(trial.method):
            settings["journal"] = journal
        return simulate(
            trial.method, trial.instance, rng, trials=trials, progress=False, **settings
        )


def _has_queues(environment: Any) -> bool:
    return isinstance(environment, environments.Queues)


def _check_affordable(trial: Trial, rounds: int) -> None:
    """A trial that runs out of shots has paid for them, and has no result."""
    usual = 1 if trial.device.noise == "none" and "gain" not in trial.settings else NOISY_SHOTS
    shots = checks.count("shots", trial.settings.get("shots") or usual)
    shots = max(shots, trial.device.limits.least_shots)
    budget, given, max_cost = map(trial.settings.get, Funds._fields)
    if budget is not None and checks.count("budget", budget) < (most := rounds * shots):
        raise InputError(
            f"{rounds:,} rounds may take {most:,} shots. Raise budget to that, or lower rounds."
        )
    if max_cost is not None and (tariff := given or trial.device.tariff):
        # Each round is a job. The prices of its gates and its time come on top.
        job = tariff.job + tariff.circuit + shots * (tariff.shot + tariff.query)
        cost = round(rounds * max(job, tariff.least_job), 9)
        if checks.number("max_cost", max_cost, low=0) < cost:
            raise InputError(
                f"{rounds:,} rounds may cost {amount(cost, tariff.unit)} or more. Raise max_cost, "
                "or lower rounds."
            )


def _has_circuit(policy: Any) -> bool:
    if isinstance(policy, type) and issubclass(policy, policies.Policy | policies.Learner):
        return runs_circuits(policy)
    return "device" in inspect.signature(policy).parameters


def _on_exact(trial: Trial) -> Trial:
    own = inspect.signature(getattr(trial.method, "start", trial.method)).parameters
    # A user's classical policy may have a setting of its own by one of these names.
    unused = set(DEVICE_SETTINGS) - (set() if _has_circuit(trial.method) else set(own))
    settings = {key: value for key, value in trial.settings.items() if key not in unused}
    return replace(trial, device="exact", settings=settings)


KIND = Offloading()
