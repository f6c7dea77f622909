"""Amplitude amplification under a guard. docs/theory/qaa.md proves its regret bound."""

import math
from typing import Any

import numpy as np

from qlearn.policies.amplified import LEAST_SHARE, AmplifiedLearner
from qlearn.policies.load import Load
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
#: An arm that is not drawn is tried again after this many rounds, or this many for each arm, or
#: half the time for which it has been shunned, whichever is most.
LEAST_PAUSE, PAUSE_PER_ARM = 75.0, 8.0
#: A new arm's pauses do not grow until they sum to this, so that it can warm up.
GRACE = 1800.0
#: Under load, the retries of all new arms take at most these shares of the tasks and of the loss.
RETRY_TASKS, RETRY_LOSS = 1 / 15, 1 / 8
#: With no grace they take this share of the tasks, which is too few to set the 99th percentile.
RARE_TASKS = 0.01
#: Each draw as the favourite leaves this share of the time for which an arm was shunned.
KEPT_SHUNNING = 0.9
#: No arm is tried again while the variance is above this. The base law then explores enough.
MOST_RETRY_VARIANCE = 0.125
#: An arm has recovered if its average is over FAR times the usual loss, and DROP times its new one.
FAR, DROP = 2.0, 3.0
#: A recovered arm's first credit and any arm's most, in usual losses.
FIRST_CREDIT, MOST_CREDIT = 6.0, 10.0
#: Of the arms that are due at once, the tracker's best goes first for this many rounds.
HEAD_START = 8.0
#: Under load the base law is uniform, and ς is this.
LOAD_SHARE = 0.001
#: The uncertainty of an arm with no loss yet.
UNTRIED = 1e100


class QAALearner(AmplifiedLearner):
    """The steps of the table under "The policy" in docs/theory/qaa.md, with its symbols."""

    stored = (
        *("losses", "shift", "instability", "debt", "variance"),
        *("averages", "uncertainty", "errors", "noise", "weight"),
        *("due", "shunned", "credit"),
    )
    learns_scale = True
    #: A live policy's tasks in flight. With each loss told before the next draw, it never steers.
    load: Load | None = None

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
        #: The round in which each arm is next tried again, and its pauses since it was favoured.
        self.due, self.shunned = self.filled(), self.filled(-GRACE)
        #: What each arm's latest retries have saved.
        self.credit = self.filled()
        self.least_pause = max(LEAST_PAUSE, PAUSE_PER_ARM * self.arms)

    def go_live(self) -> None:
        self.load = Load([0.0] * self.arms)

    def base_law(self) -> Vector:
        if self.load and self.load.is_steering:
            return self.xp.listed([1 / self.arms] * self.arms)
        # Temperature: τ = max(s √t/4, A/(16 √K))
        guard = self.instability / (INSTABILITY_PER_TEMPERATURE * math.sqrt(self.arms))
        self.temperature = self.xp.maximum(self.scale * (math.sqrt(self.clock) / 4), guard)
        law, self.next_shift = tsallis_law(self.xp, self.losses, self.temperature, self.shift)
        return law

    def target(self, base: Vector) -> tuple[Index, Number]:
        xp, averages, uncertainty = self.xp, self.averages, self.uncertainty
        if self.load and self.load.is_steering:
            return self.cheapest(self.load.prices), xp.maximum(self.sigma(1.0), LOAD_SHARE)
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
        if xp.any(is_due := xp.least(self.due) <= self.rounds):
            retries = is_due & (self.variance < MOST_RETRY_VARIANCE)
            leader, p = xp.pick(retries, xp.argmin(self.due), leader), xp.where(retries, 1.0, p)
            least = xp.where(retries, xp.minimum(least, LEAST_SHARE), least)
            allowance = xp.where(retries, CHANGE_ALLOWANCE, allowance)
        sigma = xp.minimum(xp.maximum(self.sigma(p), least), 1.0)
        # Guard: ς = 1 while the debt D is above M (2 + allowance √(Kt)).
        limit = self.largest * (DEBT_START + allowance * math.sqrt(self.arms * self.clock))
        return leader, xp.where(self.debt <= limit, sigma, 1.0)

    def cheapest(self, prices: list[float]) -> Index:
        """The leader under load: an arm that is due to be tried again, or that of least price."""
        xp = self.xp
        if xp.least(self.due) <= self.rounds:
            return xp.argmin(self.due)
        in_play = [prices[place] for place in self.places] if self.places else prices
        return self.find(xp.listed(in_play), largest=False)

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        load, now, ahead = self.load, self.rounds, -1
        if load and load.is_steering:
            pause = self.postpone(at, law[at], load)
            # The temperature 0 marks a draw in which the base learner had no part.
            return now, load.sent(now, self.place(at)), pause, law, 0.0, 0.0, self.mean, 0.0
        if load and not load.is_asleep:
            ahead = load.sent(now, self.place(at))
        self.shift, base = self.next_shift, self.plan[0]
        gamma = OPTIMISM / math.sqrt(self.arms * self.clock)
        # The cost of an exploration floor is not amplification's.
        gained_share = (self.prepared[at] - base[at]) / (share := law[at])  # type: ignore[index]
        pause = self.postpone(at, share, None)
        return now, ahead, pause, base, self.temperature, gamma, self.mean, gained_share

    def place(self, at: Index) -> int:
        """A single trial's arm among all arms, also while some are left out."""
        return self.places[at] if self.places else int(at)

    def postpone(self, at: Index, probability: Number, load: Load | None) -> Number:
        """Set when the drawn arm is next tried again. Gives its pause if this draw is a retry."""
        xp, shunned, is_retry = self.xp, self.shunned[at], self.due[at] <= self.rounds
        pause = xp.maximum(0.5 * shunned, self.least_pause)
        later = xp.where(probability > 0.5, KEPT_SHUNNING * shunned, shunned)
        if xp.any(grows := is_retry | (is_new := shunned < 0.0)):
            if load and is_new:
                pause = max(pause, self.affordable_pause(load))
            later = xp.where(grows, shunned + pause, later)
            # When its grace ends, an arm counts as shunned for all of it.
            later = later + GRACE * (is_new & (later >= 0.0))
        # A retry's answer should be in before the next one leaves.
        self.due[at] = self.rounds + (xp.maximum(pause, load.absence) if load else pause)
        self.shunned[at] = later
        return pause * is_retry

    def affordable_pause(self, load: Load) -> float:
        """A new arm's pause under load, where all workers' retries may swamp a small provider."""
        new = np.flatnonzero(np.less(self.shunned, 0))
        pause = len(new) / RETRY_TASKS
        if pause <= 2 * LEAST_PAUSE:
            pause = max(pause, load.excess(map(self.place, new)) / RETRY_LOSS)
        # Tries that are much rarer would warm no arm up, so the grace is given up.
        return pause if pause <= 2 * LEAST_PAUSE else max(GRACE / 2, self.arms / RARE_TASKS)

    def dropped(self, number: int, place: int) -> None:
        if self.load:
            self.prepared = None if self.load.is_steering else self.prepared
            self.load.dropped(number)

    def rearrange(self, places: list[int]) -> None:
        super().rearrange(places)
        self.least_pause = max(LEAST_PAUSE, PAUSE_PER_ARM * self.arms)
        if self.load:
            self.load.rearrange(places)

    def progress(self) -> dict[str, Any]:
        return super().progress() | {"load": self.load and self.load.saved()}

    def resume(self, progress: dict[str, Any]) -> None:
        if progress["load"]:
            self.load = Load.restored(progress["load"])
        super().resume(progress)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        number, ahead, pause, base, temperature, gamma, level, gained_share = notes
        xp, scale, surprise = self.xp, self.scale, loss - level
        deviation = xp.minimum(abs(surprise) / scale, 1.0)
        self.variance = self.variance + (deviation * deviation - self.variance) / self.count
        load, is_steered, wait = self.load, False, self.rounds - 1 - number
        if load:
            is_steered = not temperature
            if wait > load.alarm or number > load.wakes_at:
                load.answered(number, self.place(at), ahead, loss, wait, pause > 0.0)
            # The first losses also warm up the base learner, in case load turns out not to matter.
            if is_steered and load.is_steering and load.count > WARM_UP * self.arms:
                return
        share, is_retry = law[at], pause > 0.0
        if not is_steered and xp.any(is_retry | (DROP * loss < self.averages[at])):
            # The first retry after a pause is as rare a draw as that pause makes it.
            share = xp.where(is_retry & (self.credit[at] == 0.0), 1.0 / (pause + 1.0), share)
            self.retried(at, loss, pause, base[at])
        self.track(at, loss, share)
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
        elif not is_steered:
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

    def retried(self, at: Index, loss: Number, pause: Number, p: Number) -> None:
        """Keep trying an arm for as long as its retries have, in all, beaten the usual loss."""
        xp, average, shunned = self.xp, self.averages[at], self.shunned[at]
        # The usual loss is the mean. That lags, so the best other average bounds it.
        self.averages[at] = math.inf
        rival = xp.least(self.averages)
        self.averages[at] = average
        usual, credit = xp.minimum(self.mean, rival + 0.5 * xp.sqrt(self.noise)), self.credit[at]
        goes_on = pause > 0.0
        if xp.any(has_recovered := (average > FAR * usual) & (DROP * loss < average)):
            has_recovered &= self.variance < MOST_RETRY_VARIANCE
            self.uncertainty[at] = xp.where(has_recovered, UNTRIED, self.uncertainty[at])
            credit = xp.maximum(credit, has_recovered * FIRST_CREDIT * usual)
            goes_on |= has_recovered
        credit = credit + usual - loss
        # Retries end once the base law favours the arm too.
        goes_on &= (credit > 0.0) & (p < 0.9)
        self.credit[at] = xp.where(goes_on, xp.minimum(credit, MOST_CREDIT * usual), 0.0)
        at_once = self.rounds - HEAD_START * (average < rival)
        self.due[at] = xp.where(goes_on, at_once, self.due[at])
        forgiven = KEPT_SHUNNING * xp.maximum(shunned - pause, 0.0)
        self.shunned[at] = xp.where(goes_on & (shunned > 0.0), forgiven, shunned)

    def track(self, at: Index, loss: Number, probability: Number) -> None:
        """A Kalman filter's step for one arm. Its weight rises while errors keep their sign."""
        xp, scale, weight = self.xp, self.scale, self.weight
        average, last = self.averages[at], self.errors[at]
        # A rare arm has had longer to drift.
        before = self.uncertainty[at] + weight * weight / ((1.0 - weight) * xp.sqrt(probability))
        gain = self.uncertainty[at] = before / (before + 1.0)
        surprise = loss - average
        error = xp.clip(surprise, -scale, scale) * (gain < 1.0)
        square = error * error
        window = NOISE_WINDOW if self.count > NOISE_WINDOW else self.count - 1
        self.noise = self.noise + (square - self.noise) / window
        agreement = error * last / (self.noise + (square + last * last) / 2.0 + 1 / UNTRIED)
        self.weight = xp.clip(weight + WEIGHT_STEP * agreement, LEAST_WEIGHT, MOST_WEIGHT)
        self.averages[at], self.errors[at] = average + gain * surprise, error


class QAA(Policy):
    """Tsallis-INF whose leader is amplified for as long as that has cost little.

    A tracker of each arm's recent losses may name the leader, so three quarters of the decisions
    leave an arm that turns bad at once, and a shunned arm is tried again. If each loss is told
    before the next `ask`, and there is no `memory`, the regret grows as √T against any adversary.
    Where tasks overlap and queue, it steers by its tasks in flight instead. The scale of the losses
    is learned, so a loose range costs nothing. The first arguments are those of `Policy`.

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
