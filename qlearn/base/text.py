"""Users' text, made safe to show, alone or in a table."""

from collections.abc import Iterable, Sequence
from itertools import starmap

from rich.cells import cell_len


def arm_label(name: object) -> str:
    """An arm's own name, or "arm 3" for one that is known by its place."""
    return printable(name) if isinstance(name, str) else f"arm {name}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: "1 job", or "1,200 jobs"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: object) -> str:
    """`text` with control characters written out, so that it cannot steer a terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in str(text)
    )


def table(header: Sequence[object], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Aligned columns, of which the first `left` are text and the others are figures.

    >>> print(table(("arm", "queries"), [("a", 12), ("other", "1,500")]))
    arm    queries
    a           12
    other    1,500
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        space = " " * (widths[place] - cell_len(cell))
        return cell + space if place < left else space + cell

    return "\n".join("  ".join(starmap(padded, enumerate(row))).rstrip() for row in cells)


def listed(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
