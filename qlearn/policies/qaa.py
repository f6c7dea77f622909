"""Amplitude amplification under a guard. docs/theory/qaa.md proves its regret bound."""

import math
from typing import Any

from qlearn.policies.amplified import LEAST_SHARE, AmplifiedLearner
from qlearn.policies.policy import Policy
from qlearn.policies.tsallis_inf import tsallis_law
from qlearn.policies.vectors import Index, Number, Vector

# docs/theory/qaa.md depends on these.
#: Amplification stops while its debt is above DEBT_START + DEBT_ALLOWANCE √(Kt) largest losses.
DEBT_START, DEBT_ALLOWANCE = 2.0, 0.05
#: The allowance after a clear change, which is followed even when the first one is spent.
CHANGE_ALLOWANCE = 0.2
#: The estimates lean towards rare arms by γ = OPTIMISM/√(Kt).
OPTIMISM = 0.004
#: For this many losses an arm, the tracker's averages stand in for the noisy first estimates.
WARM_UP = 6
#: An estimate is never below −MOST_DROP τ/√p. At 2, one round could move the law without limit.
MOST_DROP = 1.5
#: The temperature τ is at least the summed instability over this many √K.
INSTABILITY_PER_TEMPERATURE = 16.0

# The bound holds for any values of these. They were chosen on random instances.
#: ς is at least this many times the variance of the losses, in units of their scale.
SIGMA_PER_VARIANCE = 6.0
#: The tracker's best arm leads when it is ahead by this many standard errors, times the variance
#: of the losses. So quiet losses are followed at once, and noisy ones on good evidence.
ERRORS_PER_VARIANCE = 25.0
#: It shows a clear change when it is ahead by this many.
ERRORS_OF_A_CHANGE = 3.5
#: The weight of a new loss in the tracker: its range, its first value, and the size of its steps.
LEAST_WEIGHT, MOST_WEIGHT, FIRST_WEIGHT, WEIGHT_STEP = 0.03, 0.9, 0.1, 0.1
#: The tracker's noise is a mean over this many losses.
NOISE_WINDOW = 100
#: An average that serves as an estimate counts for at most this many times the mean loss.
CAP_PER_MEAN = 2.5
#: With a memory, ς may fall this low after a clear change.
MEMORY_SHARE = 0.05
#: The uncertainty of an arm with no loss yet.
UNTRIED = 1e100


class QAALearner(AmplifiedLearner):
    """The steps of the table under "The policy" in docs/theory/qaa.md, with its symbols."""

    stored = (
        *("losses", "shift", "instability", "debt", "variance"),
        *("averages", "uncertainty", "errors", "noise", "weight"),
    )
    learns_scale = True

    def start(self) -> None:
        super().start()
        number = self.xp.number
        #: Where the last law's normalisation ended, and the next one starts.
        self.shift = self.next_shift = number(1.0)
        #: A bound on the regret that the steps of the base law have caused.
        self.instability = number(0.0)
        #: An unbiased estimate of the loss that amplification has added to the base law's.
        self.debt = number(0.0)
        self.variance = number(0.25)
        #: The tracker: each arm's moving average, its variance in units of one loss's, and the
        #: error of its last forecast. An untried arm has the average 0, and so leads until tried.
        self.averages, self.errors = self.filled(), self.filled()
        self.uncertainty = self.filled(UNTRIED)
        self.noise, self.weight = number(0.0), number(FIRST_WEIGHT)

    def base_law(self) -> Vector:
        # Temperature: τ = max(s √t/4, A/(16 √K))
        guard = self.instability / (INSTABILITY_PER_TEMPERATURE * math.sqrt(self.arms))
        self.temperature = self.xp.maximum(self.scale * (math.sqrt(self.clock) / 4), guard)
        law, self.next_shift = tsallis_law(self.xp, self.losses, self.temperature, self.shift)
        return law

    def target(self, base: Vector) -> tuple[Index, Number]:
        xp, averages, uncertainty = self.xp, self.averages, self.uncertainty
        leader, rival = self.find(base, largest=True), self.find(averages, largest=False)
        # Amplifying divides exploration by 1/ς, which only quiet losses can afford.
        p, least, allowance = base[leader], SIGMA_PER_VARIANCE * self.variance, DEBT_ALLOWANCE
        least = xp.maximum(least, LEAST_SHARE)
        gap = averages[leader] - averages[rival]
        if xp.any(gap > 0.0):
            spread = xp.minimum(uncertainty[leader], 1.0) + xp.minimum(uncertainty[rival], 1.0)
            error = xp.sqrt(self.noise * (1.0 - self.weight) * spread)
            has_changed = gap > ERRORS_OF_A_CHANGE * error
            leads = has_changed | (gap > ERRORS_PER_VARIANCE * self.variance * error)
            # The rule treats the tracker's choice as a leader of probability 1.
            leader, p = xp.pick(leads, rival, leader), xp.where(leads, 1.0, p)
            least = xp.where(has_changed, MEMORY_SHARE if self.memory else LEAST_SHARE, least)
            allowance = xp.where(has_changed, CHANGE_ALLOWANCE, allowance)
        sigma = xp.minimum(xp.maximum(self.sigma(p), least), 1.0)
        # Guard: ς = 1 while the debt D is above M (2 + allowance √(Kt)).
        limit = self.largest * (DEBT_START + allowance * math.sqrt(self.arms * self.clock))
        return leader, xp.where(self.debt <= limit, sigma, 1.0)

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        self.shift, base = self.next_shift, self.plan[0]
        gamma = OPTIMISM / math.sqrt(self.arms * self.clock)
        # The cost of an exploration floor is not amplification's.
        gained_share = (self.prepared[at] - base[at]) / law[at]  # type: ignore[index]
        return base, self.temperature, gamma, self.mean, gained_share

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        base, temperature, gamma, level, gained_share = notes
        xp, scale, surprise = self.xp, self.scale, loss - level
        deviation = xp.minimum(abs(surprise) / scale, 1.0)
        self.variance = self.variance + (deviation * deviation - self.variance) / self.count
        self.track(at, loss, law[at])
        # The cap keeps one spike from ending an arm's exploration.
        cap = CAP_PER_MEAN * self.mean + 1 / UNTRIED
        if self.memory:
            # With no bound to keep, the tracker's averages serve as estimates, and are far quieter.
            self.scale, averages = cap, self.averages
            self.losses = xp.each(
                lambda total, mean: total + xp.minimum(mean, cap), self.losses, averages
            )
            return
        # Debt: D += (1 − p_a/q_a)(ℓ − m)
        self.debt = self.debt + gained_share * surprise
        if (now := self.count) <= WARM_UP * self.arms:
            self.losses = xp.each(lambda mean: now * xp.minimum(mean, cap), self.averages)
        else:
            self.estimate(at, loss, law, base, temperature, gamma, level)

    def estimate(
        self,
        at: Index,
        loss: Number,
        law: Vector,
        base: Vector,
        temperature: Number,
        gamma: float,
        level: Number,
    ) -> None:
        # Estimate: L_i += g_i = ((q_i − γ) b_i + [a = i](ℓ − b_i))/(q_i + γ), with the baseline
        # b_i = min(m, 1.5 τ q_i/√p_i).
        xp, before, reach = self.xp, self.losses[at], MOST_DROP * temperature
        minimum, sqrt = xp.minimum, xp.sqrt

        def with_baseline(total: Number, p: Number, q: Number) -> Number:
            return total + minimum(level, reach * q / sqrt(p)) * (q - gamma) / (q + gamma)

        p, q = base[at], law[at]
        baseline = minimum(level, reach * q / sqrt(p))
        estimate = (loss + baseline * (q - gamma - 1.0)) / (q + gamma)
        after = before + estimate
        self.losses = xp.each(with_baseline, self.losses, base, law)
        self.losses[at] = after
        # Instability: A += p g x/(2 + x) + m min(1, m/τ), with x = √p g/τ for the drawn arm.
        step = sqrt(p) * estimate / temperature
        others = level * minimum(level / temperature, 1.0)
        self.instability = self.instability + p * estimate * step / (2.0 + step) + others

    def track(self, at: Index, loss: Number, probability: Number) -> None:
        """A Kalman filter's step for one arm. Its weight rises while errors keep their sign."""
        xp, scale, weight = self.xp, self.scale, self.weight
        average, last = self.averages[at], self.errors[at]
        # A rare arm has had longer to drift.
        before = self.uncertainty[at] + weight * weight / ((1.0 - weight) * xp.sqrt(probability))
        gain = self.uncertainty[at] = before / (before + 1.0)
        surprise = loss - average
        error = xp.maximum(xp.minimum(surprise, scale), -scale) * (gain < 1.0)
        square = error * error
        self.noise = self.noise + (square - self.noise) / min(self.count - 1, NOISE_WINDOW)
        agreement = error * last / (self.noise + (square + last * last) / 2.0 + 1 / UNTRIED)
        self.weight = xp.minimum(
            xp.maximum(weight + WEIGHT_STEP * agreement, LEAST_WEIGHT), MOST_WEIGHT
        )
        self.averages[at], self.errors[at] = average + gain * surprise, error


class QAA(Policy):
    """Tsallis-INF whose leader is amplified for as long as that has cost little.

    A tracker of each arm's recent losses may name the leader, so three quarters of the decisions
    leave an arm that turns bad at once. Without a `memory`, the regret grows as √T against any
    adversary. The scale of the losses is learned, so a loose range costs nothing. The first
    arguments are those of `Policy`.

    Args:
        rule: A `PhaseRule`, its four weights, or a function from arrays (p, disparity) to φ. It
            replaces Proposition 1 of the reference.
        disparity: The mean probability over the leader's: of the "others", or of "all" arms.
        leader: "quantum" finds the leader by maximum finding, and counts its `comparisons`.
        leader_delta: The chance that maximum finding is wrong.
        budget: The most shots to use on `device`. One that is not local needs this or `max_cost`.
        tariff: The prices, or a profile that has them. By default, the device's own.
        max_cost: The most to pay in all, in the tariff's unit.
        shots: The shots whose counts make each round's law: 100 on a noisy device.
        gain: Multiplies φ, to make up for noise.

    >>> policy = qlearn.QAA(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Cho, Xiao, Hui and Dong (2023), for the amplification; Zimmert and Seldin (2021).
    """

    name, learner = "qaa", QAALearner
