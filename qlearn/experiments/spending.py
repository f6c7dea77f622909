"""What a study may spend on devices that are not known to be local."""

from typing import Any

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.experiments.store import Index
from qlearn.experiments.study import Cell, Study


def check_budgets(study: Study) -> None:
    for cell in study.cells:
        if cell.paid and None in (cell.trial.settings.get(study.kind.budget), study.total_budget):
            raise InputError(
                f"{cell.paid[0]} is not known to be a local simulator, so its shots may cost "
                f"money. Set {study.kind.budget} in [settings] to the most that one trial may "
                "spend, and total_budget to the most for the whole study."
            )


def check_total(study: Study, index: Index) -> None:
    """Earlier revisions count too, so that an edit cannot spend the same budget again."""
    cells = {cell.key: cell for cell in study.cells if cell.paid}
    lacking = {key: sum(map(len, index.missing(key, study.trials))) for key in cells}
    most = sum(lacking[key] * _budget(study, cell) for key, cell in cells.items())
    if most and index.paid + most > (study.total_budget or 0):
        devices = ", ".join(sorted({name for cell in cells.values() for name in cell.paid}))
        raise InputError(
            f"{sum(lacking.values()):,} trials on {devices} may spend {most:,}, and the trials in "
            f"{index.path.name} have spent {index.paid:,}. Raise total_budget from "
            f"{study.total_budget:,} to {index.paid + most:,}, or lower {study.kind.budget} or "
            "trials."
        )


def paid(study: Study, cell: Cell, rows: list[dict[str, Any]]) -> int:
    """A trial that does not count its queries is taken to have used its whole budget."""
    return sum(row.get("queries", _budget(study, cell)) for row in rows) if cell.paid else 0


def _budget(study: Study, cell: Cell) -> int:
    return checks.count(study.kind.budget, cell.trial.settings[study.kind.budget])
