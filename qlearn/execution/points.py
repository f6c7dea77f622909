"""A mixture's request as the circuits of its points, and their outcomes as the request's again.

Requests on other arms pass through. See "Mixtures" in docs/theory/sampling.md.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from qlearn.backends.backend import JobRules
from qlearn.base.angles import Floats
from qlearn.base.measurements import AtPoint, Counts, Request
from qlearn.base.rewards import AT_SHARED_POINTS
from qlearn.execution.packing import most_copies


def drawn(requests: Sequence[Request], weights: Mapping[int, Floats], seed: int) -> list[Request]:
    """The circuits of a batch. `weights` has the chance of each point, for each mixture."""
    if not weights:
        return list(requests)
    circuits, turns = [], Counter[int]()
    for place, (arm, shot, shots) in enumerate(requests):
        if arm not in weights:
            circuits.append(requests[place])
            continue
        # An arm that is twice in a batch must not run on the same points twice.
        turns[arm] += 1
        key = (0, turns[arm]) if shot == AT_SHARED_POINTS else (1, place)
        tallies = np.random.default_rng([seed, *key]).multinomial(shots, weights[arm]).tolist()
        circuits += [
            Request(arm, AtPoint(point, shot, place, shots), tally)
            for point, tally in enumerate(tallies)
            if tally
        ]
    # Jobs are filled in this order, so that the arms at one point share a job.
    return sorted(circuits, key=lambda each: getattr(each.measurement, "point", -1))


def dearest(request: Request, points: list[int], rules: JobRules) -> list[Request]:
    """Circuits that cost as much as any draw of the request, given its `points`, dearest first.

    A draw has at most min(shots, points) points. Cut into circuits of one size, it has a circuit
    for the first shot at each of them, and at most one more for each `size` of the other shots.
    """
    arm, shot, shots = request
    # A mirrored job runs a point's first two shots as two circuits.
    copies = 1 if rules.equal_shots else most_copies(rules)
    circuits = [
        Request(arm, AtPoint(at, shot)) for at in np.repeat(points, copies)[:shots].tolist()
    ]
    rest = shots - len(circuits)
    if not rules.equal_shots:
        return [*circuits, circuits[0]._replace(shots=rest)]
    size = -(-shots // len(circuits))
    return [each._replace(shots=size) for each in circuits + circuits[:1] * (rest // size)]


def whole(circuit: Request) -> Request:
    """The request that a circuit was drawn for."""
    arm, shot, _ = circuit
    return Request(arm, shot.measurement, shot.among) if isinstance(shot, AtPoint) else circuit


def joined(
    circuits: Sequence[Request], outcomes: Sequence[Counts]
) -> tuple[list[Request], list[Counts]]:
    """The requests in their order, with their outcomes.

    A mixture's that lacks any shot has none, since the rest would be no fair sample of its points.
    """
    parts: dict[int, list[int]] = defaultdict(list)
    requests, totals = [], []
    for at, circuit in enumerate(circuits):
        if isinstance(circuit.measurement, AtPoint):
            parts[circuit.measurement.place].append(at)
        else:
            requests.append(circuit)
            totals.append(outcomes[at])
    for place, own in sorted(parts.items()):
        request, total = whole(circuits[own[0]]), Counter[int]()
        for at in own:
            total.update(outcomes[at])
        requests.insert(place, request)
        totals.insert(place, dict(total) if total.total() == request.shots else {})
    return requests, totals
