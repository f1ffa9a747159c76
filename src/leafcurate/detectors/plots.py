"""The plots of `eval` and `monitor`."""

import csv
import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import dates
from matplotlib.figure import Figure

from leafcurate.detectors.evaluation.scoring import RECALLS, Array, Matches
from leafcurate.detectors.states import STATES
from leafcurate.reporting.pages import data_address

# A dollar sign in a name starts no formula, and an SVG keeps its names as text.
_styled = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)
_NAMED_CURVES = 10
_STATE_COLOURS = ("#7fb98a", "#f2d164", "#e58b3c", "#8c2d26")


@_styled
def save(figure: Figure, stem: Path) -> str:
    """Write a PNG and an SVG, and return the second as an address for a page."""
    with warnings.catch_warnings(action="ignore"):  # of scripts that its font lacks
        for suffix in ("png", "svg"):
            figure.savefig(f"{stem}.{suffix}", dpi=150, bbox_inches="tight")
    return data_address(Path(f"{stem}.svg").read_bytes(), "image/svg+xml")


@_styled
def precision_recall(matches: Matches) -> Figure:
    axes = (figure := Figure((5, 4))).subplots()
    curves = {label: own.precisions(np.ones(matches.score.images), 0) for label, own in matches.classes.items()}
    for label, curve in curves.items():
        named = len(curves) <= _NAMED_CURVES
        axes.plot(RECALLS, curve, lw=1, color=None if named else "0.8", label=f"{label} {curve.mean():.2f}" * named)
    axes.plot(RECALLS, np.mean(list(curves.values()), 0), "k", lw=2.5, label=f"mean {matches.score.map50:.3f}")
    axes.set(
        xlabel="Recall",
        ylabel="Precision",
        xlim=(0, 1),
        ylim=(0, 1.02),
        title="Precision and recall of each class at IoU 0.5",
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


@_styled
def confusion(labels: list[str], all_counts: list[list[int]]) -> Figure:
    counts = np.array(all_counts)
    used = np.flatnonzero(np.append((counts.sum(0) + counts.sum(1))[:-1], 1))
    counts, names = counts[np.ix_(used, used)], np.array([*labels, "(background)"])[used]
    axes = (figure := Figure((side := min(2 + 0.26 * len(used), 24), side))).subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Greens", vmin=0, vmax=1, interpolation="none")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True", title="Confusion, shaded by the share of each row")
    return figure


@_styled
def losses(history: Path) -> Figure:
    rows = list(csv.DictReader(history.read_text().splitlines()))
    panels = (figure := Figure((10, 3))).subplots(1, 2)
    for axes, prefix, title in zip(panels, ("train/", "val/"), ("Training losses", "Scores on val"), strict=True):
        for name in (name for name in rows[0] if name.startswith(prefix)):
            points = np.array([(row["epoch"], row[name]) for row in rows if row[name]], float)
            axes.plot(*points.T, ".-", label=name.removeprefix(prefix))
        axes.set(xlabel="Epoch", title=title, ylim=(0, None))
        axes.locator_params("x", integer=True)
        axes.legend(frameon=False)
    return figure


@_styled
def beliefs(series: Sequence[tuple[str, list[date], Array, date]]) -> Figure:
    """For each name: the days of its visits, the belief after each, and the day of the next."""
    axes = (figure := Figure((9, 1 + 0.36 * len(series)))).subplots()
    first, last = min(days[0] for _, days, _, _ in series), max(due for *_, due in series)
    for row, (_, days, after, due) in enumerate(series):
        edges = dates.date2num([*days, due])
        tops = row + 0.42 - 0.84 * np.cumsum(np.hstack([np.zeros((len(days), 1)), after[:, ::-1]]), 1)
        for index, (state, colour) in enumerate(reversed(list(zip(STATES, _STATE_COLOURS, strict=True)))):
            axes.stairs(
                tops[:, index + 1], edges, baseline=tops[:, index], fill=True, color=colour, label=state * (not row)
            )
        axes.plot(edges[:-1], [row] * len(days), "k.", ms=4, label="photographed" * (not row))
        axes.plot(edges[-1], row, "k>", ms=7, label="next visit" * (not row))
    axes.set_yticks(range(len(series)), [name for name, *_ in series])
    axes.set(ylim=(len(series) - 0.4, -0.6), xlim=dates.date2num([first, last]) + np.array([-1, 1]))
    axes.set_title("Belief in each stage, most urgent first")
    axes.xaxis.set_major_locator(locator := dates.AutoDateLocator())
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
