"""Figures over the folds of a cross-validation, for `train` and `eval` alike."""

import statistics
from collections.abc import Mapping, Sequence


def usual_kind(kinds: Sequence[str]) -> str:
    return max(kinds, key=kinds.count)


def over_folds(rows: Sequence[Mapping[str, object]], kinds: Sequence[str]) -> dict[str, dict[str, float]]:
    """The mean and the sample standard deviation of each column of numbers.

    `kinds` says which photos each fold was scored on. A fold that had to use other photos than most is left out.
    """
    alike = [row for row, kind in zip(rows, kinds, strict=True) if kind == usual_kind(kinds)]
    summary: dict[str, dict[str, float]] = {"mean": {}, "deviation": {}}
    for column in rows[0]:
        cells = [row[column] for row in alike]
        numbers = [cell for cell in cells if isinstance(cell, float)]
        if numbers:
            summary["mean"][column] = statistics.fmean(numbers)
        if len(numbers) > 1:
            summary["deviation"][column] = statistics.stdev(numbers)
    return {statistic: values for statistic, values in summary.items() if values}
