"""Find the best arm, or the top m, with a stated confidence."""

from qlearn.arms.arm_set import as_arm_set
from qlearn.arms.strong import StrongOracle
from qlearn.arms.strong_arms import strong_arm_set
from qlearn.backends.drivers import DeviceLike
from qlearn.base.checks import Seed
from qlearn.base.progress import Progress
from qlearn.base.protocols import Estimator, Identifier
from qlearn.questions.mitigation import MitigatedSelection
from qlearn.questions.options import ArmsLike, JournalPath, Options, TariffLike
from qlearn.questions.ranking import Rank
from qlearn.questions.results import Identification
from qlearn.questions.selection import Selection
from qlearn.questions.session import Setup
from qlearn.questions.strong import StrongSelection


def best_arm(
    arms: "ArmsLike | StrongOracle",
    delta: float = 0.05,
    method: str | Identifier = "auto",
    estimator: str | Estimator = "auto",
    tolerance: float | None = None,
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: Seed = None,
    *,
    rank: Rank = "highest",
    mitigate: bool = False,
    shots: int | None = None,
    twirl: bool = True,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> Identification:
    """Find the best arm, and err with probability at most `delta`.

    An arm is one candidate: a circuit with a mean, such as its chance of success or its energy.

    Args:
        arms: A list, or a dict by name, of oracles or of plain means; or a `StrongOracle`.
        delta: The probability with which the result's claim may be wrong.
        tolerance: Means closer than this are a tie. By default 1e-3, and finer near 0 and 1.
        device: Where the circuits run. By default, each oracle's own, or else lightning.qubit.
        rank: Which mean is the best: the "highest", the "lowest", or the largest in "magnitude".
        budget: The most queries to spend.
        max_cost: The most to spend, in the tariff's unit. A device that is not known to be local
            needs this or `budget`.

    The other arguments are those of `top_arms`, which this calls with m = 1.

    Returns:
        An `Identification`. Its `arm` is the winner, and its `status` says what is claimed.

    Raises:
        InputError: An argument cannot be used, or the method needs less noise than there may be.
        DeviceError: The device could not be opened, or a job failed.

    >>> result = qlearn.best_arm({"a": 0.3, "b": 0.6, "c": 0.4}, seed=1)
    >>> result.arm, result.status
    ('b', 'separated')
    """
    return top_arms(m=1, **locals())


def top_arms(
    arms: "ArmsLike | StrongOracle",
    m: int,
    delta: float = 0.05,
    method: str | Identifier = "auto",
    estimator: str | Estimator = "auto",
    tolerance: float | None = None,
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: Seed = None,
    *,
    rank: Rank = "highest",
    mitigate: bool = False,
    shots: int | None = None,
    twirl: bool = True,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> Identification:
    """Find the `m` best arms, and err with probability at most `delta`.

    Args:
        arms: A list, or a dict by name, of oracles, of QNodes that return `qml.expval`, or of
            plain means; or a `StrongOracle`.
        m: How many arms to choose.
        delta: The probability with which the result's claim may be wrong.
        method: An identifier's name, or your own function. "auto" is the cheapest that the noise
            allows; on a device that is not known to be ideal it is "paired", which allows drift.
            On a strong oracle, "strong" searches in superposition, and "auto" does so for as
            long as that looks cheaper.
        estimator: For "q-elim" and "q-gape": an estimator's name, or your own.
        tolerance: Means closer than this are a tie. By default 1e-3, and finer near 0 and 1.
        budget: The most queries to spend. A device that is not known to be local needs this or
            `max_cost`.
        device: "exact", a PennyLane device's name, a profile's name or path, or a ready device.
            By default, each oracle's own device, or else lightning.qubit.
        noise: What may be assumed: "none", "decay" or "any". "auto" follows the device's profile.
        seed: Makes the run repeatable, on a device that can be seeded.
        rank: Which means are the best: the "highest", the "lowest", or the largest in "magnitude".
        mitigate: Find the means that the circuits would have without noise, from the fringes of
            noisy Grover shots. By default, the means are those on the device, noise included.
        shots: With `mitigate`: run a single job, of at most this many shots for each arm.
        twirl: With `mitigate`: add random Pauli gates, so that coherent errors of two-qubit gates
            do not pass for a change of the mean.
        max_depth: The most queries in one shot.
        tariff: The prices to plan by, and to state the cost in: a `Tariff`, or a profile that has
            one. By default, the device's own. A remote device without one is taken to have
            dear jobs.
        max_cost: The most to spend, in the tariff's unit. It is never passed.
        journal: A file for outcomes as they arrive. The same call continues from it.
        progress: True for a progress bar, False for none, or a function that is told the queries
            after each round. By default, a terminal or a notebook shows a bar during a long run.
        shortcut: Let a local simulator run each circuit once, and draw the shots from its law. The
            law and the queries are the same. With False, it runs every gate and every shot.

    Returns:
        An `Identification`. Its `status` says what is claimed. With `mitigate`, it is a
        `MitigatedIdentification`.

    Raises:
        InputError: An argument cannot be used, or the method needs less noise than there may be.
        DeviceError: The device could not be opened, or a job failed.

    >>> sorted(qlearn.top_arms([0.2, 0.7, 0.4, 0.9], m=2, device="exact", seed=1).arms)
    [1, 3]
    """
    options = Options.among(locals())
    kind = Selection
    if isinstance(arms, StrongOracle):
        arm_set, kind = strong_arm_set(arms), StrongSelection
    else:
        arm_set = as_arm_set(arms)
    setup = Setup(arm_set, options)
    if options.mitigate:
        return MitigatedSelection(setup, m, delta, method, estimator, tolerance).answer()
    return kind(setup, m, delta, method, estimator, tolerance).answer()
