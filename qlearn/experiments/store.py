"""The results file: a header, an outline for each revision of a study, and lines of trials.

    {"format": "qlearn-results", "version": 2}
    {"study": {"kind": ..., "qlearn": ..., "cells": [{"key": ..., "digest": ..., ...}, ...]}}
    {"cell": key, "first": 0, "checkpoints": [...], "paid": 0, "rows": [{"queries": ...}, ...]}

Paid trials with a tariff also have "costs", such as {"USD": 3.6}.

Lines are only ever added. Trials belong to a cell's key, so those of other studies stay apart, and
were run by the qlearn of the outline above them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from qlearn.base import upgrades
from qlearn.base.errors import InputError
from qlearn.base.io.logs import read_log

FORMAT, VERSION = "qlearn-results", 2
_OUTLINE_KEYS = {"kind", "measures", "clock", "trials", "seed", "qlearn", "cells"}


class Span(NamedTuple):
    """A line of trials."""

    first: int
    stop: int
    offset: int
    #: The qlearn that ran them.
    release: str = ""
    has_digest: bool = True


class Index:
    """Where each cell's trials lie in a file. The trials themselves stay on the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.outlines: list[dict[str, Any]] = []
        self.spans: dict[str, list[Span]] = defaultdict(list)
        #: What the stored trials of all studies spent on devices that may cost money.
        self.paid = 0
        #: The same in money, by unit, as far as the devices had tariffs.
        self.costs: dict[str, float] = defaultdict(float)
        records = read_log(path, FORMAT, VERSION)
        next(records, None)
        with path.open("rb") as file:
            offsets = accumulate(map(len, file))
            for number, (record, offset) in enumerate(zip(records, offsets, strict=False), 2):
                try:
                    self._add(record, offset)
                except (LookupError, TypeError, ValueError):
                    raise InputError(
                        f"{path} is damaged at line {number}. Remove that line."
                    ) from None
        for spans in self.spans.values():
            spans.sort()

    def _add(self, record: dict[str, Any], offset: int) -> None:
        if "study" not in record:
            first, above = record["first"], self.outlines[-1]
            origin = above["qlearn"], upgrades.has_digests(above)
            span = Span(first, first + len(record["rows"]), offset, *origin)
            self.spans[record["cell"]].append(span)
            self.paid += record.get("paid", 0)
            for unit, cost in dict(record.get("costs", {})).items():
                self.costs[unit] += cost
        elif set(record["study"]) >= _OUTLINE_KEYS:
            self.outlines.append(record["study"])
        else:
            raise KeyError("study")

    def keys_of(self, outline: dict[str, Any]) -> dict[str, str]:
        """The key that the trials of each of its cells are stored under, by the cell's digest."""
        keys = {
            cell["digest"]: cell["key"]
            for each in self.outlines
            if upgrades.has_digests(each)
            for cell in each["cells"]
        }
        keys |= upgrades.adopted_keys(self.outlines, outline, keys)
        return {cell["digest"]: keys.get(cell["digest"], cell["key"]) for cell in outline["cells"]}

    def missing(self, key: str, trials: int) -> list[range]:
        """The trials below `trials` that are not stored."""
        gaps, reached = [], 0
        for first, stop, *_ in [*self.spans.get(key, ()), Span(trials, trials, 0)]:
            if gap := range(reached, min(first, trials)):
                gaps.append(gap)
            reached = max(reached, stop)
        return gaps

    def others(self, keys: set[str]) -> int:
        """How many stored trials belong to none of these cells."""
        strangers = (spans for key, spans in self.spans.items() if key not in keys)
        return sum(span.stop - span.first for spans in strangers for span in spans)

    def counted(self, key: str, trials: int) -> Iterator[tuple[Span, range]]:
        """Each line with the trials below `trials` that count in it: a repeated one does once."""
        reached = 0
        for span in self.spans.get(key, ()):
            if numbers := range(max(span.first, reached), min(span.stop, trials)):
                yield span, numbers
            reached = max(reached, span.stop)

    def rows(self, key: str, trials: int) -> Iterator[tuple[int, dict[str, Any], list[int], Span]]:
        """Each trial's number, row, checkpoints and line, in order however they arrived."""
        with self.path.open("rb") as file:
            for span, numbers in self.counted(key, trials):
                file.seek(span.offset)
                record = json.loads(file.readline())
                for trial in numbers:
                    row = record["rows"][trial - span.first]
                    yield trial, row, record.get("checkpoints", []), span
