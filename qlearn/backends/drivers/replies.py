"""What a provider's SDK gives back, read in qlearn's terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from qlearn.backends.drivers.driver import Task


def results_of(tasks: Sequence[Task], all_counts: Iterable[Mapping[str, int]]) -> list[Any]:
    """Counts of the measured wires, the first leftmost, as results of the tasks' measurements."""
    results: list[Any] = []
    for task, counts in zip(tasks, all_counts, strict=True):
        (measurement,) = task.tape.measurements
        if not isinstance(measurement, qml.measurements.ProbabilityMP):
            results.append(dict(counts))
            continue
        if not counts:
            raise RuntimeError("a circuit returned no shots.")
        law = np.zeros(2 ** len(measurement.wires))
        law[[int(bits, 2) for bits in counts]] = list(counts.values())
        results.append(law / law.sum())
    return results


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those behind it, also the ones that an SDK hides with `from None`."""
    while error is not None:
        yield error
        error = error.__context__


def is_client_error(error: BaseException) -> bool:
    """Whether the service answered with a 4xx status, by which it says that it did nothing."""
    for cause in causes(error):
        # boto3 keeps the response as a dictionary, and IBM's SDK keeps only its status.
        response = getattr(cause, "response", cause)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(response, "status_code", None)
        if status is not None:
            return status in range(400, 500)
    return False
