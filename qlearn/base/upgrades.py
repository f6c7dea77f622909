"""What earlier releases stored, in today's formats. No other module knows an old format."""

from collections.abc import Iterable, Iterator
from typing import Any

_Line = dict[str, Any]


def journal_header(header: _Line) -> _Line:
    """Before version 3, the method and the prices were part of what a run was known by."""
    if header["version"] >= 3:
        return header
    dropped = ("method", "forced", "single arms", "tariff")
    upgraded = {
        "run": {key: value for key, value in header["run"].items() if key not in dropped},
        "method": header["run"].get("method"),
        # Whether the method was named or the default is not known.
        "is_default": True,
        "entropy": header["entropy"],
        "qubits": header.get("qubits", []),
    }
    if header.get("began_in", header["version"]) == 1:
        # 0.1.0 decomposed every circuit, and ran it on the device's first wires.
        upgraded["on_first_wires"] = True
    if header["version"] == 1:
        upgraded["unrecorded"] = ["device settings", "layouts"]
    return upgraded


def journal_lines(header: _Line, lines: Iterable[_Line]) -> Iterable[_Line]:
    """The lines after `header`, which is the one in the file."""
    if header["version"] == 1:
        lines = _journal_1_to_2(lines)
    if header["version"] <= 2:
        lines = _journal_2_to_3(lines, is_priced="tariff" in header["run"])
    return lines


def _journal_1_to_2(lines: Iterable[_Line]) -> Iterator[_Line]:
    """Version 1 has one line for each job that came back."""
    number = 0
    for line in lines:
        if "job" not in line:
            yield line
            continue
        circuits = [
            each
            | {"depth": each["queries"] // max(sum(each["counts"].values()), 1)}
            | {"asked": each["shots"]}
            for each in line["job"]
        ]
        yield {"sending": number, "circuits": circuits}
        yield {"received": number, "counts": [each["counts"] for each in circuits]}
        number += 1


def _journal_2_to_3(lines: Iterable[_Line], is_priced: bool) -> Iterator[_Line]:
    """Version 2 has no rounds. Jobs that left before any of them was read were planned together."""
    places, follows_sent = 0, False
    for line in lines:
        if "sending" not in line:
            follows_sent = "sent" in line
            yield line
            continue
        circuits, first = line["circuits"], places if follows_sent else 0
        yield {
            "sending": line["sending"],
            "more_requests" if follows_sent else "requests": [
                {key: each[key] for key in ("arm", "measurement", "depth")}
                | {"shots": each["asked"]}
                for each in circuits
            ],
            "circuits": [
                [place, each["shots"], each["asked"]] for place, each in enumerate(circuits, first)
            ],
            "cost": line["cost"] if is_priced else None,
        }
        places, follows_sent = first + len(circuits), False
