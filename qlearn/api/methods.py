"""From a method's name, or a user's own function, to the algorithm that runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from qlearn.backends.devices.profiles import NOISE_LEVELS
from qlearn.base import checks, plugins
from qlearn.base.errors import InputError

#: What a guarantee rests on, by the method's noise tolerance.
ASSUMPTIONS = {
    "none": "a device without noise",
    "decay": "noise that fades the signal with depth",
    "any": "independent shots, and on means that do not drift during the run",
    None: "your own method's argument",
}


class Method(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: The most noise under which its guarantee holds, or None if it does not say.
    noise_tolerance: str | None
    #: Whether "auto" chose it.
    is_default: bool = False

    def require(self, noise: str) -> "Method":
        """This method, unless its guarantee needs less noise than there may be."""
        most = self.noise_tolerance
        if most is not None and NOISE_LEVELS.index(most) < NOISE_LEVELS.index(noise):
            raise InputError(
                f"The method {self.name!r} needs {ASSUMPTIONS[most]}, and here noise is "
                f"{noise!r}: it could be confidently wrong. Use the method 'auto', or set "
                f"noise to {most!r} if you know that it holds."
            )
        return self


class Family(NamedTuple):
    """The methods for one task. Each is a file of `package` with a function named `entry`."""

    package: str
    entry: str
    #: The argument that names one, for messages.
    argument: str = "method"

    def names(self) -> list[str]:
        return plugins.names_in(self.package)

    def choose(self, method: str | Callable[..., Any], default: str, noise: str) -> Method:
        """`default` is what "auto" stands for."""
        if callable(method):
            name = getattr(method, "__name__", type(method).__name__)
            return Method(name, method, getattr(method, "NOISE", None)).require(noise)
        name = checks.choice(self.argument, method, ["auto", *self.names()])
        if is_default := name == "auto":
            name = default
        elif name == "shallow" and noise == "decay" and "decay" in self.names():
            name = "decay"
        name, module = plugins.load(self.package, self.argument, name)
        return Method(name, getattr(module, self.entry), module.NOISE, is_default).require(noise)


ESTIMATORS = Family("qlearn.algorithms.estimation", "estimate", "estimator")
IDENTIFIERS = Family("qlearn.algorithms.fixed_confidence", "identify")
FIXED_BUDGET = Family("qlearn.algorithms.fixed_budget", "choose")
REGRET = Family("qlearn.algorithms.regret", "play")
