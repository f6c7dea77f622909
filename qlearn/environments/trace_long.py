"""Traces in long form: each row is one cost, and a column names its provider."""

import re

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.io.tables import NOTES, Table, folded
from qlearn.base.text import listed

_NUMBERED_PROVIDER = re.compile(r"(provider|server|node|host|arm|backend|device)( ?(id|no))?")
# Rows that fill this share of the grid of times and providers were taken at common times.
_FULL_GRID = 0.75


def provider_column(
    table: Table, words: list[int], times: list[int], numeric: list[int], costs: int
) -> int | None:
    """The column that names the providers, or None if each has a column of its own."""
    found = [column for column in words if _has_labels(table, column, is_needed=costs == 1)]
    if len(found) > 1:
        raise InputError(
            f"{table.source}: the providers may be named by any of {table.names(found)}. Say "
            "which with --by, or leave columns out with --skip (by= and skip= in Python)."
        )
    for column in () if found else numeric:
        if _has_numbered_labels(table, column, times):
            name = table.name(column)
            raise InputError(
                f"{table.source}: {name!r} may hold the numbers of providers, and no costs. If so, "
                f"give --by {name!r}. If not, name each provider with --column (by= and column= "
                "in Python)."
            )
    return found[0] if found else None


def cost_column(table: Table, label: int, columns: list[int]) -> int:
    if len(columns) == 1:
        return columns[0]
    name, providers = table.name(label), listed(sorted(table.coded(label)[0]))
    others = [each for each in range(len(table.headings)) if each != label]
    raise InputError(
        f"{table.source} is in long form: by its column {name!r}, the providers are {providers}. "
        f"Say with --column which one of {table.names(columns or others)} is the cost. If "
        f"{name!r} holds only notes, give --skip {name!r} (column= and skip= in Python)."
    )


def widened(
    table: Table, label: int, times: list[int], costs: Floats, gaps_fail: bool
) -> tuple[Floats, list[str]]:
    """The costs shaped (rounds, providers), and the providers' names in sorted order."""
    names, providers = table.coded(label)
    counts = np.bincount(providers)
    _check_labels(table, label)
    order = sorted(range(len(names)), key=names.__getitem__)
    for column in times:
        moments, rounds = table.coded(column)
        if not _is_grid(rounds, providers):
            continue
        grid = np.full((len(moments), len(names)), np.inf if gaps_fail else np.nan)
        grid[rounds, providers] = costs
        for moment, provider in np.argwhere(np.isnan(grid))[:1]:
            raise InputError(
                f"{table.source} has no row for {names[provider]!r} at {moments[moment]!r}. Add "
                "it. If a missing row is a failure, give --failure '' (failure='' in Python)."
            )
        return grid[:, order], sorted(names)
    # With no common times, each provider's rows are spread evenly over the run.
    own = np.split(costs[np.argsort(providers, kind="stable")], counts.cumsum()[:-1])
    length = min(counts.max(), 10 * len(costs) // len(names))
    spread = [own[each][np.arange(length) * counts[each] // length] for each in order]
    return np.column_stack(spread), sorted(names)


def _is_grid(rounds: np.ndarray, providers: np.ndarray) -> bool:
    width = providers.max() + 1
    is_full = len(rounds) >= _FULL_GRID * (rounds.max() + 1) * width
    return bool(is_full and np.bincount(rounds * width + providers).max() == 1)


def _has_labels(table: Table, column: int, is_needed: bool) -> bool:
    """Whether nearly every row has one of a few words, unlike a column of notes."""
    if NOTES.fullmatch(folded(table.headings[column])):
        return False
    cells, distinct = table.cells[:, column], len(set(table.coded(column)[0]) - {""})
    most = len(cells) - 1 if is_needed else 0.6 * len(cells)
    return 2 <= distinct <= most and bool(np.mean(cells != "") > 0.75)


def _has_numbered_labels(table: Table, column: int, times: list[int]) -> bool:
    if not (table.parsed(column, slice(1000)) % 1 == 0).all():
        return False
    codes = table.coded(column)[1]
    counts = np.bincount(codes)
    if len(counts) < 2 or counts.min() < 2:
        return False
    if _NUMBERED_PROVIDER.fullmatch(folded(table.headings[column])):
        return bool(counts.min() >= counts.max() / 10)
    return any(_is_grid(table.coded(each)[1], codes) for each in times)


def _check_labels(table: Table, column: int) -> None:
    """A slip in a name must not make a provider of its own."""
    names, providers = table.coded(column)
    counts = np.bincount(providers)
    spellings: dict[str, str] = {}
    for place in np.argsort(-counts, kind="stable"):
        name = names[place]
        if not name:
            fault = "the cell is empty. Name the provider"
        elif (usual := spellings.setdefault(folded(name), name)) != name:
            fault = f"{name!r} may be {usual!r}. Spell each provider in one way"
        elif counts[place] == 1 and counts.max() > 2:
            fault = f"no other row has the provider {name!r}. Check its spelling"
        else:
            continue
        row = (providers == place).argmax()
        raise InputError(f"{table.place(row, column)}: {fault}, or remove the row.")
    if len(names) < 2:
        raise InputError(f"{table.source} has only the provider {names[0]!r}. Give at least two.")
