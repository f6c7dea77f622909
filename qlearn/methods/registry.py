"""From a method's name, or a user's own function, to the algorithm that runs."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.protocols import NOISE_LEVELS

#: What a guarantee rests on, by the method's noise tolerance.
ASSUMPTIONS = {
    "none": "a device without noise",
    "decay": "noise that fades the signal with depth",
    "any": "independent shots, and on means that do not drift during the run",
    None: "your own method's argument",
}


class NamedMethod(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: The most noise under which its guarantee holds, or None if it does not say.
    noise_tolerance: str | None
    #: Whether "auto" chose it.
    is_default: bool = False

    def require(self, noise: str) -> "NamedMethod":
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
    """The methods for one question."""

    #: By name: where it is in `qlearn.methods`, and the most noise under which its guarantee holds.
    #: None stands for that of its estimator. Each is imported when it is chosen.
    methods: dict[str, tuple[str, str | None]]
    #: The argument that names one, for messages.
    argument: str = "method"

    def names(self) -> list[str]:
        return sorted(self.methods)

    def choose(self, method: str | Callable[..., Any], default: str, noise: str) -> NamedMethod:
        """`default` is what "auto" stands for."""
        if callable(method):
            name = getattr(method, "__name__", type(method).__name__)
            return NamedMethod(name, method, getattr(method, "NOISE", None)).require(noise)
        name = checks.choice(self.argument, method, ["auto", *self.names()])
        if is_default := name == "auto":
            name = default
        elif name == "shallow" and noise == "decay" and "decay" in self.methods:
            name = "decay"
        place, tolerance = self.methods[name]
        function = resolve_name(f"{__package__}.{place}")
        return NamedMethod(name, function, tolerance, is_default).require(noise)


ESTIMATORS = Family(
    {
        "bands": ("bands.estimate:estimate", "none"),
        "classical": ("classical:PlainEstimate", "any"),
        "decay": ("classical:PlainEstimate", "any"),
        "shallow": ("amplified.estimate:ShallowEstimate", "none"),
        "qpe": ("papers.phase_estimation:qpe", "none"),
        "tapered": ("papers.phase_estimation:tapered", "none"),
    },
    "estimator",
)
IDENTIFIERS = Family(
    {
        "shallow": ("amplified.race:identify", "none"),
        "paired": ("paired.race:identify", "any"),
        "hybrid": ("hybrid:identify", "none"),
        "top-two": ("top_two:identify", "any"),
        # A plain run's chance includes the readout error, of which deep shots say nothing.
        "decay": ("top_two:identify", "any"),
        "q-elim": ("papers.elimination:q_elim", None),
        "q-gape": ("papers.gaps:q_gape", None),
        "succ-elim": ("papers.elimination:succ_elim", "any"),
        "ugape": ("papers.gaps:ugape", "any"),
        "kl-lucb": ("papers.kl_lucb:identify", "any"),
    }
)
THRESHOLDS = Family(
    {
        "bands": ("bands.threshold:threshold_test", "none"),
        "shallow": ("amplified.threshold:ShallowTest", "none"),
        "classical": ("paired.threshold:plain_test", "any"),
        "hybrid": ("hybrid:threshold_test", "none"),
    }
)
FIXED_BUDGET = Family(
    {
        "shallow": ("amplified.race:choose", "none"),
        "hybrid": ("hybrid:choose", "none"),
        "top-two": ("top_two:choose", "any"),
        "sequential-halving": ("papers.fixed_budget:sequential_halving", "any"),
        "successive-rejects": ("papers.fixed_budget:successive_rejects", "any"),
    }
)
REGRET = Family(
    {
        "q-ucb": ("papers.regret:q_ucb", "none"),
        "thompson": ("papers.regret:thompson", "any"),
        "kl-ucb": ("papers.regret:kl_ucb", "any"),
        "ucb1": ("papers.regret:ucb1", "any"),
    }
)
