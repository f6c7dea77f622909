"""Sources of losses for `qlearn.simulate`."""

import inspect
from collections.abc import Callable
from typing import Any

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.environments.adversaries import HabitPunishing, LeaderPunishing
from qlearn.environments.base import Environment
from qlearn.environments.fog import Fog
from qlearn.environments.queues import Queues
from qlearn.environments.stochastic import Stochastic, Switching
from qlearn.environments.trace import Trace

__all__ = [
    "ENVIRONMENTS",
    "Environment",
    "Fog",
    "HabitPunishing",
    "LeaderPunishing",
    "Queues",
    "Stochastic",
    "Switching",
    "Trace",
    "make",
]

ENVIRONMENTS: dict[str, Callable[..., Environment]] = {
    "fog": Fog,
    "queues": Queues,
    "trace": Trace.read,
    "stochastic": Stochastic,
    "switching": Switching,
    "leader-punishing": LeaderPunishing,
    "habit-punishing": HabitPunishing,
}


def make(name: str, **settings: Any) -> Environment:
    """An environment, by its name.

    Args:
        name: A key of `ENVIRONMENTS`.
        settings: The keywords of that environment.

    Returns:
        The environment.

    Raises:
        InputError: No environment has this name, or it cannot use a setting.

    >>> qlearn.environments.make("fog", arms=10).arms
    10
    """
    name = checks.choice("environment", name, ENVIRONMENTS)
    signature = inspect.signature(ENVIRONMENTS[name])
    try:
        signature.bind(**settings)
    except TypeError as error:
        known = ", ".join(signature.parameters)
        raise InputError(f"Environment {name}: {error}. Its settings: {known}.") from None
    return ENVIRONMENTS[name](**settings)
