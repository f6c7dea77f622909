"""The published rivals of `top-two` on Bernoulli arms, and the bound that none of them can pass.

The bound and Track-and-Stop follow Garivier and Kaufmann, "Optimal best arm identification with
fixed confidence" (2016). Both samplers stop by the generalised likelihood ratio, at the customary
threshold ln((1 + ln t)/δ), which has no proof. Arrays have a row for each run.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, rel_entr

# A step adds this share of the queries so far, and one at least.
_STEP = 0.002
# Track-and-Stop solves for its weights again once the queries have grown by this factor.
_REFRESH = 1.03


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def optimal_weights(means):
    """The shares of queries that prove the best arm soonest, and the nats that a query then gives.

    At the optimum each rival has x times the best arm's queries, with x such that all rivals gain
    the same nats y, and the sum over rivals of kl(best, pooled) / kl(rival, pooled) is 1.
    """
    is_best = np.arange(means.shape[1]) == means.argmax(axis=1, keepdims=True)
    best = np.clip(means[is_best][:, None], 1e-3, 1 - 1e-6)
    rivals = np.clip(means[~is_best].reshape(len(means), -1), 1e-6, best - 1e-5)
    low, high = np.zeros_like(best), kl(best, rivals).min(axis=1, keepdims=True)
    start = np.zeros_like(rivals)
    for _ in range(14):
        nats, x = (low + high) / 2, start
        # The nats are concave in x, so Newton's method rises to the root from below.
        for _ in range(4):
            pooled = (best + x * rivals) / (1 + x)
            own, theirs = kl(best, pooled), kl(rivals, pooled)
            x = x + (nats - own - x * theirs) / theirs
        is_low = (own / theirs).sum(axis=1, keepdims=True) < 1
        low, high = np.where(is_low, nats, low), np.where(is_low, high, nats)
        start = np.where(is_low, x, start)
    weights = np.ones_like(means)
    weights[~is_best] = x.ravel()
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (nats / totals)[:, 0]


def lower_bound(means, delta):
    """The fewest mean queries of any classical method that errs at most δ on every instance."""
    return kl(delta, 1 - delta) / optimal_weights(means)[1]


def track_and_stop(means, delta, rng):
    """Tracks the weights that are optimal for the sample means, with √t − K/2 forced queries."""
    weights, due = np.zeros_like(means), 0

    def choose(live, seen, pulls, *_):
        nonlocal due
        if (total := pulls[0].sum()) >= due:
            weights[live], due = optimal_weights(seen)[0], total * _REFRESH
        is_starved = pulls.min(axis=1) < np.sqrt(total) - pulls.shape[1] / 2
        behind = (total * weights[live] - pulls).argmax(axis=1)
        return np.where(is_starved, pulls.argmin(axis=1), behind)

    return _raced(means, delta, rng, choose)


def anchored_top_two(means, delta, rng):
    """Queries the leader while the sum in `optimal_weights` is above 1, else the nearest rival."""

    def choose(live, seen, pulls, nats, own, theirs):
        ratios = np.divide(own, theirs, out=np.zeros_like(own), where=theirs > 1e-14)
        wanted = np.where(
            ratios.sum(axis=1) > 1, seen.argmax(axis=1), (nats + np.log(pulls)).argmin(axis=1)
        )
        is_starved = pulls.min(axis=1) < pulls[0].sum() ** 0.05
        return np.where(is_starved, pulls.argmin(axis=1), wanted)

    return _raced(means, delta, rng, choose)


def _raced(means, delta, rng, choose):
    """Each run's queries, and whether its answer was wrong."""
    queries, wrong, live = np.zeros(len(means)), np.zeros(len(means)), np.arange(len(means))
    wins, pulls = rng.binomial(1, means).astype(float), np.ones_like(means)
    while True:
        total, seen, rows = pulls[0].sum(), wins / pulls, np.arange(len(live))
        leader = rows, seen.argmax(axis=1)
        pooled = (wins[leader][:, None] + wins) / (pulls[leader][:, None] + pulls)
        own, theirs = kl(seen[leader][:, None], pooled), kl(seen, pooled)
        nats = pulls[leader][:, None] * own + pulls * theirs
        nats[leader] = np.inf
        queries[live], wrong[live] = total, means[live, leader[1]] < means[live].max(axis=1)
        goes_on = nats.min(axis=1) <= np.log((1 + np.log(total)) / delta)
        if not goes_on.any():
            return queries, wrong
        arm, step = choose(live, seen, pulls, nats, own, theirs), int(1 + _STEP * total)
        wins[rows, arm] += rng.binomial(step, means[live, arm])
        pulls[rows, arm] += step
        live, wins, pulls = live[goes_on], wins[goes_on], pulls[goes_on]


def top_lower_bound(means, m, delta):
    """`lower_bound` for the top m of one instance: the fewest shots that settle every pair."""
    means = np.sort(means)[::-1]
    top, rest = means[:m, None], means[m:]

    def surplus(log_shots):
        own, theirs = np.exp(log_shots[:m, None]), np.exp(log_shots[m:])
        pooled = (own * top + theirs * rest) / (own + theirs)
        return np.log(own * kl(top, pooled) + theirs * kl(rest, pooled)).ravel()

    start = np.zeros(len(means))
    found = minimize(
        logsumexp, start - surplus(start).min(), constraints={"type": "ineq", "fun": surplus}
    )
    assert found.success
    return kl(delta, 1 - delta) * np.exp(found.fun)
