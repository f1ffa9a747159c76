"""The plots of `eval` and `monitor`."""

import csv
import logging
import math
import warnings
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import dates
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

from leafcurate.detectors.evaluation.scoring import EVALUATOR, RECALLS, Array, Matches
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
_CURVES_A_PANEL = 10  # as many colours as the eye tells apart, and as matplotlib's cycle has
_STATE_COLOURS = ("#7fb98a", "#f2d164", "#e58b3c", "#8c2d26")

_log = logging.getLogger(__name__)


@_styled
def save(figure: Figure, stem: Path) -> str:
    """Write a PNG and an SVG, and return the second as an address for a page."""
    texts = figure.findobj(Text)
    families, missing = _fonts_for(frozenset("".join(text.get_text() for text in texts)))
    for text in texts:
        text.set_fontfamily([*families, "sans-serif"])
    if missing:
        _log.warning("No installed font has '%s', so %s.png shows a box for it. Noto's fonts do", min(missing), stem)
    with warnings.catch_warnings(action="ignore"):  # one for each such character
        for suffix in ("png", "svg"):
            figure.savefig(f"{stem}.{suffix}", dpi=150, bbox_inches="tight")
    return data_address(Path(f"{stem}.svg").read_bytes(), "image/svg+xml")


@lru_cache
def _fonts_for(characters: frozenset[str]) -> tuple[list[str], set[str]]:
    """Installed font families that together have these characters, the usual one first, and those that none has."""
    installed = [font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name]
    installed.sort(key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name))
    families, missing = [], {character for character in characters if character.isprintable()}
    for name, file in {font.name: font.fname for font in installed if Path(font.fname).exists()}.items():
        if not missing:
            break
        font = get_font(file)
        present = {character for character in missing if font.get_char_index(ord(character))}
        if present:
            families.append(name)
            missing -= present
    return families, missing


@_styled
def precision_recall(matches: Matches) -> Figure:
    """Many classes go on several panels, from the best to the worst, so that each curve has a colour and a name."""
    curves = {label: own.precisions(np.ones(matches.score.images), 0) for label, own in matches.classes.items()}
    labels = sorted(curves, key=lambda label: -curves[label].mean())
    mean, count = np.mean(list(curves.values()), 0), math.ceil(len(labels) / _CURVES_A_PANEL)
    figure = Figure((5, 3.6 * count))
    panels = figure.subplots(count, squeeze=False, gridspec_kw={"hspace": 0.25})[:, 0]
    for axes, rows in zip(panels, np.array_split(np.arange(len(labels)), count), strict=True):
        for label in (labels[row] for row in rows):
            axes.plot(RECALLS, curves[label], lw=1.2, label=f"{label} {curves[label].mean():.2f}")
        axes.plot(RECALLS, mean, "k", lw=2.5, label=f"mean of all {matches.score.map50:.3f}")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    panels[0].set_title(f"Precision and recall of each class at IoU 0.5, by {EVALUATOR}")
    return figure


@_styled
def confusion(labels: list[str], all_counts: list[list[int]]) -> Figure:
    counts = np.array(all_counts)
    used = np.flatnonzero(np.append((counts.sum(0) + counts.sum(1))[:-1], 1))
    counts, names = counts[np.ix_(used, used)], np.array([*labels, "(background)"])[used]
    side = min(2 + 0.26 * len(used), 24)
    figure = Figure((side, side))
    axes = figure.subplots()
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
    figure = Figure((10, 3))
    panels = figure.subplots(1, 2)
    for axes, prefix, title in zip(panels, ("train/", "val/"), ("Training losses", "Scores on val"), strict=True):
        for name in (name for name in rows[0] if name.startswith(prefix)):
            points = np.array([(row["epoch"], row[name]) for row in rows if row[name]], float)
            axes.plot(*points.T, ".-", label=name.removeprefix(prefix))
        axes.set(xlabel="Epoch", title=title, xlim=(0, None), ylim=(0, None))
        axes.locator_params("x", integer=True)
        axes.legend(frameon=False)
    return figure


@_styled
def beliefs(series: Sequence[tuple[str, list[date], Array, date]]) -> Figure:
    """For each name: the days of its visits, the belief after each, and the day of the next."""
    figure = Figure((9, 1 + 0.36 * len(series)))
    axes = figure.subplots()
    first, last = min(days[0] for _, days, _, _ in series), max(due for *_, due in series)
    for row, (_, days, after, due) in enumerate(series):
        edges = dates.date2num([*days, due])
        tops = row + 0.42 - 0.84 * np.cumsum(np.hstack([np.zeros((len(days), 1)), after[:, ::-1]]), 1)
        for index, (state, colour) in enumerate(reversed(list(zip(STATES, _STATE_COLOURS, strict=True)))):
            axes.stairs(tops[:, index + 1], edges, baseline=tops[:, index], fill=True, color=colour, label=state)
        axes.plot(edges[:-1], [row] * len(days), "k.", ms=4, label="photographed")
        axes.plot(edges[-1], row, "k>", ms=7, label="next visit")
    axes.set_yticks(range(len(series)), [name for name, *_ in series])
    axes.set(ylim=(len(series) - 0.4, -0.6), xlim=dates.date2num([first, last]) + np.array([-1, 1]))
    axes.set_title("Belief in each stage, the latest stages first")
    locator = dates.AutoDateLocator()
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    handles, names = axes.get_legend_handles_labels()
    once = dict(zip(names, handles, strict=True))
    axes.legend(once.values(), once.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
