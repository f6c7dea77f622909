"""What a study may spend on devices that are not known to be local."""

from typing import Any

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.tariff import amount
from qlearn.experiments.store import Index
from qlearn.experiments.study import Cell, Study


def check_budgets(study: Study) -> None:
    """A paid study needs a total, and each total needs the same kind of limit on one trial."""
    totals = {study.kind.budget: study.total_budget, "max_cost": study.total_cost}
    needed = [setting for setting, total in totals.items() if total is not None]
    for cell in study.cells:
        if cell.paid and (not needed or None in map(cell.trial.settings.get, needed)):
            money = ", or likewise max_cost and total_cost" * ("max_cost" in study.kind.settings)
            raise InputError(
                f"{cell.paid[0]} is not known to be a local simulator, so its shots may cost "
                f"money. Set {study.kind.budget} in [settings] to the most that one trial may "
                f"spend, and total_budget to the most for the whole study{money}."
            )
    units = sorted({cell.unit for cell in study.cells if cell.paid and cell.unit is not None})
    if study.total_cost is not None and len(units) > 1:
        raise InputError(
            f"total_cost cannot add up costs in {' and '.join(map(repr, units))}. Give the tariffs "
            "one unit, or split the study."
        )


def check_total(study: Study, index: Index) -> None:
    """Earlier revisions count too, so that an edit cannot spend the same budget again."""
    cells = {cell.key: cell for cell in study.cells if cell.paid}
    lacking = {key: sum(map(len, index.missing(key, study.trials))) for key in cells}
    if not any(lacking.values()):
        return

    def refusal(total: str, setting: str, *figures: str) -> InputError:
        most, spent, given, needed = figures
        devices = ", ".join(sorted({name for cell in cells.values() for name in cell.paid}))
        return InputError(
            f"{sum(lacking.values()):,} trials on {devices} may spend {most}, and the trials in "
            f"{index.path.name} have spent {spent}. Raise {total} from {given} to {needed}, or "
            f"lower {setting} or trials."
        )

    if study.total_budget is not None:
        most = sum(lacking[key] * _budget(study, cell) for key, cell in cells.items())
        if index.paid + most > study.total_budget:
            counts = most, index.paid, study.total_budget, index.paid + most
            raise refusal("total_budget", study.kind.budget, *(f"{each:,}" for each in counts))
    if study.total_cost is not None:
        unit = next(iter(cells.values())).unit or ""
        dearest = sum(lacking[key] * _max_cost(cell) for key, cell in cells.items())
        # Three trials of 0.1 must fit a total of 0.3.
        if round((billed := index.costs[unit]) + dearest, 9) > study.total_cost:
            costs = dearest, billed, study.total_cost, billed + dearest
            raise refusal("total_cost", "max_cost", *(amount(each, unit) for each in costs))


def paid(study: Study, cell: Cell, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """What some trials spent, for their line of the results file.

    A trial that does not count its queries or its cost is taken to have used its whole limit.
    """
    if not cell.paid:
        return {}
    budget, max_cost = map(cell.trial.settings.get, (study.kind.budget, "max_cost"))
    most_queries = 0 if budget is None else _budget(study, cell)
    most_cost = 0 if max_cost is None else _max_cost(cell)
    queries = sum(row.get("queries", most_queries) for row in rows)
    cost = sum(row.get("cost", most_cost) for row in rows)
    return {"paid": queries, "costs": {cell.unit: cost} if cost else None}


def _budget(study: Study, cell: Cell) -> int:
    return checks.count(study.kind.budget, cell.trial.settings[study.kind.budget])


def _max_cost(cell: Cell) -> float:
    return checks.number("max_cost", cell.trial.settings["max_cost"], low=0)
