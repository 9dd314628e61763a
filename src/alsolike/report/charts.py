"""Charts as inline SVG, narrow enough to be read on a phone. Labels are drawn as the text that they are."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import cycle
from threading import Lock
from typing import Any, NamedTuple, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from alsolike.report.pages import number

P = ParamSpec("P")

INK, MUTED, RULE, GREY = "#1d2a2e", "#5b6a6e", "#e4e2da", "#a4adae"
GOOD, BAD = "#0f7b6c", "#b9452f"
COLOURS = (GOOD, "#d98324", "#3d6fb6", "#9a5aa8", "#b9452f", "#7a8f2a", "#35a7c2", "#8a6a4b", "#d16a9a", INK)
WIDTH = 4.7  # inches
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "alsolike",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10.5,
    "legend.frameon": False,
    "grid.color": RULE,
    "axes.axisbelow": True,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
_drawing = Lock()  # Matplotlib's settings are global


class Interval(NamedTuple):
    value: float
    low: float
    high: float
    sure: bool = True  # if not, it is grey even when it leaves out zero


def _chart(draw: Callable[P, Axes]) -> Callable[P, Markup]:
    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        out = io.StringIO()
        with _drawing, rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            figure = draw(*args, **kwargs).get_figure(root=True)
            assert figure is not None
            anonymous = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(out, format="svg", transparent=True, metadata=anonymous)
        return Markup(out.getvalue()[out.getvalue().index("<svg") :])

    return svg


@_chart
def intervals(rows: Mapping[str, Interval], label: str, form: str = "+.0%") -> Axes:
    """Differences from zero: green if surely above it, red if surely below, and otherwise grey."""
    axes = _rows(list(rows), 0.65, label, form)
    axes.axvline(0, color=INK, linewidth=1)
    for place, (value, low, high, sure) in enumerate(rows.values()):
        colour = GOOD if sure and low > 0 else BAD if sure and high < 0 else GREY
        axes.plot([low, high], [place, place], color=colour, alpha=0.35, linewidth=8, solid_capstyle="butt")
        axes.plot(value, place, "o", color=colour, markersize=8)
        text = number(value, form)
        axes.annotate(text, (value, place), (0, 8), textcoords="offset points", ha="center", weight="bold")
    axes.margins(x=0.12)
    return axes


@_chart
def bars(
    groups: Sequence[str],
    series: Mapping[str, Sequence[float]],
    label: str,
    form: str = ".0%",
    reference: str | None = None,
) -> Axes:
    """A bar for each series in each group. The `reference` series is grey."""
    axes = _rows(groups, 0.24 * len(series) + 0.16, label, form)
    height = 0.78 / len(series)
    for place, (name, colour) in enumerate(_colours(list(series), reference).items()):
        middles = np.arange(len(groups)) + (place - (len(series) - 1) / 2) * height
        lengths = np.nan_to_num(np.array(series[name], float), posinf=0, neginf=0)
        drawn = axes.barh(middles, lengths, height * 0.86, color=colour)
        axes.bar_label(drawn, [number(value, form) for value in series[name]], padding=4, fontsize=9.5)
    low, high = min(axes.dataLim.x0, 0), max(axes.dataLim.x1, 0)
    room = 0.2 * (high - low) or 1  # for the labels
    axes.set_xlim(low and low - room, high + room)
    if len(series) > 1:
        _legend(axes, axes.containers, list(series))
    return axes


@_chart
def curves(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    labels: tuple[str, str],
    forms: tuple[str, str] = (".0%", ".0%"),
    reference: str | None = None,
    ideal: str | None = None,
    marker: str = "",
) -> Axes:
    """A line through each (x, y). The `reference` series is grey, and the `ideal` one dashed."""
    axes = _plane(labels, forms)
    colours = _colours([name for name in series if name != ideal], reference)
    for name, (x, y) in series.items():
        if name == ideal:
            axes.plot(x, y, "--", color=INK, linewidth=1.2)
        else:
            axes.plot(x, y, color=colours[name], linewidth=2.2, marker=marker)
    _legend(axes, axes.lines, list(series))
    return axes


def _axes(height: float) -> Axes:
    axes = Figure((WIDTH, height), layout="constrained").add_subplot()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, pad=6)
    return axes


def _scale(axis: Any, label: str, form: str) -> None:
    """A grid on round numbers. Percentages show the digits that they need."""
    axis.set_label_text(label)
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        lambda value, _: (
            f"{number(value * 100, form[:-3] + 'g')}%" if form[-1] == "%" else number(value, form)
        )
    )
    axis.grid(True)


def _rows(names: Sequence[str], each: float, label: str, form: str) -> Axes:
    axes = _axes(0.8 + each * len(names))
    axes.set_yticks(range(len(names)), [_short(name) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.5, -0.55)
    _scale(axes.xaxis, label, form)
    return axes


def _plane(labels: tuple[str, str], forms: tuple[str, str]) -> Axes:
    axes = _axes(3.0)
    for axis, label, form in zip((axes.xaxis, axes.yaxis), labels, forms, strict=True):
        _scale(axis, label, form)
    return axes


def _colours(names: Sequence[str], reference: str | None) -> dict[str, str]:
    colours = cycle(COLOURS)
    return {name: GREY if name == reference else next(colours) for name in names}


def _legend(axes: Axes, marks: Sequence[Any], names: Sequence[str]) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    columns = 3 if len(names) == 3 and sum(map(len, names)) < 36 else 2
    figure.set_figheight(figure.get_figheight() + 0.25 * np.ceil(len(names) / columns))
    figure.legend(
        marks,
        names,
        loc="outside upper left",
        ncols=columns,
        handlelength=1.2,
        columnspacing=1.2,
        fontsize=10,
    )


def _short(name: str) -> str:
    return textwrap.fill(name, 14, max_lines=2, placeholder="…")
