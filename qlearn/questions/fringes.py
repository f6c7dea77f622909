"""What a mitigated run returns: its answer, and the fringes that it saw of each arm."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from qlearn.base.angles import Floats
from qlearn.methods.mitigated import model
from qlearn.questions.results import Estimate, Identification, confidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: After these, nothing at all is known of the noiseless mean.
FAILURES = {
    "faded": "the signal fades too fast to show the noiseless mean, so there is no claim. Use a "
    "shorter circuit or better qubits, or leave out mitigate for the mean on the device.",
    "misfit": "the outcomes do not fit the model of the noise, so there is no claim. The noise may "
    "have changed during the run, or be coherent; plot the result to compare the two.",
}


@dataclass(frozen=True)
class Fringes:
    """One arm's outcomes by depth, and the likeliest curve through them.

    No guarantee covers the curve.

    Attributes:
        depths: The queries in one shot, for each kind of shot that ran.
        shots: The shots of each kind.
        successes: How many of them succeeded.
        shifted: For each of them, whether its first Grover step had shifted phases.
        angle: The angle θ, for which the noiseless chance of success is sin²θ.
        decay: A shot of n queries keeps the share exp(−`decay` × (n − 1)) of its signal.
        levels: The trough, the crest and the asymptote, each for even and for odd depths.
        anisotropy: From −1 to 1. The part of the signal that tells good outcomes from bad fades at
            the rate `decay` × (1 − `anisotropy`), and their coherence at `decay` × (1 + it).

    Example:
        >>> fringes = qlearn.estimate(0.25, mitigate=True, device="exact", seed=1).fringes
        >>> bool(fringes.curve([3])[0] > 0.9)  # one Grover step takes ¼ to 1
        True
    """

    depths: tuple[int, ...] = field(repr=False)
    shots: tuple[int, ...] = field(repr=False)
    successes: tuple[int, ...] = field(repr=False)
    shifted: tuple[bool, ...] = field(repr=False)
    angle: float
    decay: float
    levels: tuple[tuple[float, ...], ...] = field(repr=False)
    anisotropy: float = field(default=0.0, repr=False)

    def curve(self, depths: ArrayLike) -> Floats:
        """The fitted chances of success at a list of whole depths, without a shift."""
        whole = np.asarray(depths, dtype=int).ravel()
        fitted = model.Hypotheses(*np.array([[self.angle], [self.decay], [self.anisotropy]]))
        return model.chances(model.basis(fitted, whole), np.array(self.levels)[:, None], whole)[0]


@dataclass(frozen=True, kw_only=True)
class MitigatedEstimate(Estimate):
    """An `Estimate` of the noiseless mean, from `mitigate=True`.

    If its status is "faded" or "misfit", `value` is NaN and `interval` is the whole range.

    Attributes:
        fringes: The outcomes by depth, and their fit.

    Example:
        >>> result = qlearn.estimate(0.3, mitigate=True, device="exact", seed=1)
        >>> result.status, result.about
        ('complete', 'noiseless mean')
    """

    fringes: Fringes = field(repr=False)

    def verdict(self) -> str:
        if self.status in FAILURES:
            return f"{self.status}: {FAILURES[self.status]}"
        if not self.queries:
            return super().verdict()
        found = f"Noiseless mean {self._figures()} with {confidence(self.delta)}."
        if self.status == "below-slack":
            return (
                f"below-slack: ±{self.epsilon:g} is finer than this much noise allows, "
                f"so it is not claimed. The run stopped at a wider interval.\n{found}"
            )
        if self.status == "out-of-budget":
            return f"{found}\nThe shots ran out before the interval reached ±{self.epsilon:g}."
        return found

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The fringes, their fit and their decay."""
        from qlearn.plots.fringes import plot_fringes

        title = f"{self.status}: no claim"
        if self.status not in FAILURES:
            title = f"noiseless mean {self._figures()}"
        return plot_fringes({0: self.fringes}, title, ax)


@dataclass(frozen=True, kw_only=True)
class MitigatedIdentification(Identification):
    """An `Identification` by noiseless means, from `mitigate=True`.

    If its status is "faded" or "misfit", `arm` is None, `arms` is empty and the estimates are NaN.

    Attributes:
        fringes: For each arm, the outcomes by depth and their fit.

    Example:
        >>> result = qlearn.best_arm([0.3, 0.6], mitigate=True, device="exact", seed=1)
        >>> result.arm, result.criterion
        (1, 'highest noiseless mean')
    """

    quantity: str | None = "noiseless mean"
    fringes: dict[Hashable, Fringes] = field(repr=False)

    def verdict(self) -> str:
        if self.status in FAILURES:
            return f"{self.status}: {FAILURES[self.status]}"
        if self.status == "below-slack":
            return (
                "below-slack: the leading arms are too close to tell apart under this much noise, "
                "so there is no claim. Set a larger tolerance."
            )
        return super().verdict()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The fringes of the leading arms, their fits and their decay."""
        from qlearn.plots.fringes import plot_fringes

        arms = {name: self.fringes[name] for name in self.ranking()}
        return plot_fringes(arms, f"{self.status} after {self.shots:,} shots", ax)
