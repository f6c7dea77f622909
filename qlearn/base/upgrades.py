"""What earlier releases stored, in today's formats. No other module knows an old format."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_Line = dict[str, Any]
_MODULES_IN_DIGESTS = {
    f"qlearn.{now}.{name}": f"qlearn.{then}.{name}"
    for now, then, names in [
        ("arms", "oracles", ["oracle", "strong"]),
        ("questions", "api", ["estimate", "likeliest_best", "play", "results", "top_arms"]),
    ]
    for name in names
}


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


def policy_state(state: dict[str, Any], name: str | None) -> dict[str, Any]:
    """A saved or pickled policy in the present format, with the law that it had.

    `name` is that of the built-in policy, or None for a user's learner. A pickle states no version,
    so each is known by its keys.
    """
    if "joined" in state:
        return state
    state = _policy_from_2(_policy_from_1(state, name) if "player" in state else state)
    return _qaa_from_2(state) if name == "qaa" else state


def _qaa_from_2(state: dict[str, Any]) -> dict[str, Any]:
    """Version 2 knew no load, and tried no arm again. The first retries come 75 rounds on."""
    progress = state["progress"]
    size = len(progress["learner"]["losses"][0])
    retries = {name: [[0.0] * size] for name in ("shunned", "credit")}
    retries |= {"due": [[progress["rounds"] + 75.0] * size]}
    pending = [
        each
        | {"draw": (draw := each["draw"]) and [*draw[:2], [each["number"]], [-1], [0.0], *draw[2:]]}
        for each in state["pending"]
    ]
    progress = progress | {"learner": progress["learner"] | retries, "load": None}
    return state | {"progress": progress, "pending": pending}


def _policy_from_2(state: dict[str, Any]) -> dict[str, Any]:
    shared = {key: state[key] for key in ("horizon", "device", "loss_range", "floor")}
    silence = [state["progress"][key] for key in ("longest_wait", "unanswered", "silent")]
    # Version 2 counted shots alone, so jobs and money count from here.
    state = state | {"progress": state["progress"] | {"jobs": 0, "accounts": {}}}
    # Nor did it note whether there was a seed, and it promised to go on with the same draws.
    state |= {"is_seeded": True}
    # Version 2 did not note when an arm was added, so each counts as there from the start.
    return state | {"settings": shared | state["settings"], "silence": silence, "joined": []}


def _policy_from_1(state: dict[str, Any], name: str | None) -> dict[str, Any]:
    old = state["player"]
    size = state["arms"] if isinstance(state["arms"], int) else len(state["arms"])
    arms = range(size) if isinstance(state["arms"], int) else state["arms"]
    learned, clock = dict(old["learner"]), old["rounds"] + 1
    # Version 1 took the whole range as the scale of the losses.
    seen = {"count": clock - len(state["pending"]), "clock": clock, "lowest": 0.0, "mean": 0.0}
    seen |= dict.fromkeys(("largest", "size", "scale"), 1.0)
    if name == "exp3-p":
        learned = {"losses": np.negative(learned["gains"]).tolist()}
    if name == "qaa":
        (seen["mean"],) = learned.pop("level")
        gaps = np.subtract(learned["losses"], np.min(learned["losses"])) / clock
        learned |= {
            "shift": [1.0],
            "instability": [0.0],
            "averages": (seen["mean"] + gaps).tolist(),
            "uncertainty": [[0.1] * size],
            "errors": [[0.0] * size],
            "noise": learned["variance"],
            "weight": [0.1],
        }
    progress = old | {"learner": learned, "losses": {key: [each] for key, each in seen.items()}}
    progress |= {"longest_wait": 0.0, "unanswered": [], "silent": [], "prepared_for": None}
    pending = [
        {
            "number": number,
            "arm": arms[place],
            "probability": probability,
            "law": [],
            "arms": [[], None],
            # Version 1 gave each arm its baseline at the draw. With the drawn arm's probability
            # for every arm, the update adds the same to all, which changes nothing.
            "draw": [[place], [[probability] * size], *_draw_notes(name, notes, probability, size)],
        }
        for number, (place,), (probability,), *notes in state["pending"]
    ]
    return {"saves": {}} | state | {"floor": 0.0, "progress": progress, "pending": pending}


def _draw_notes(name: str | None, notes: list[Any], probability: float, size: int) -> list[Any]:
    if name == "exp3-p":
        return [[0.0]]
    if name == "tsallis-inf":
        return [[0.0 if notes[0][0] else 2.0]]
    if name == "qaa":
        (baseline,), (padded,), (gained_share,), (level,) = notes
        base = max(probability * (1 - gained_share), 1e-30)
        # The temperature under which the baseline is the one that was used.
        temperature = max(baseline, 1e-9) * math.sqrt(base) / (1.5 * probability)
        return [[[base] * size], [temperature], [padded - probability], [level], [gained_share]]
    return notes


ADOPTED_TRIALS_NOTE = (
    "Those of version 1 of the file were matched by names and settings, not by your code or data, "
    "and have no score on a noisy device."
)


def has_digests(outline: _Line) -> bool:
    """In version 1 of a study's results, a cell has a key alone."""
    return "digest" in outline["cells"][0]


def adopted_keys(stored: list[_Line], outline: _Line, known: dict[str, str]) -> dict[str, str]:
    """The keys of version 1 that the cells of `outline` take over for good, by their digests.

    Such a key hashes the source of its qlearn, so no other can compute it. It goes to the first
    cell with the same names and settings.
    """

    def names(study: _Line, cell: _Line) -> str:
        parts = [cell[part] for part in ("instance", "method", "device", "settings")]
        return json.dumps([study["kind"], study["seed"], parts], sort_keys=True)

    old = [(each, cell) for each in stored if not has_digests(each) for cell in each["cells"]]
    latest, taken = {names(each, cell): cell["key"] for each, cell in old}, set(known.values())
    adopted: dict[str, str] = {}
    for cell in outline["cells"]:
        key = latest.get(names(outline, cell))
        digest = cell["digest"]
        if key and key not in taken and digest not in known and digest not in adopted:
            adopted[digest] = key
            taken.add(key)
    return adopted


def adopted_trial(row: _Line, cell: _Line, scores: list[str]) -> _Line:
    """Version 1 scored a noisy run by the means without noise, which the run did not measure."""
    return row | {name: None for name in scores if name in row and cell.get("noisy")}


def digested_home(module: str, name: str) -> str:
    """Stored studies know a user's code by a digest, which holds where qlearn's names were then."""
    if (module, name) == ("qlearn.questions.top_arms", "best_arm"):
        return "qlearn.api.best_arm"
    return _MODULES_IN_DIGESTS.get(module, module)
