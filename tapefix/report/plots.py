"""The plots of the HTML page, as SVG in the page's colours. No name of the user's is in them."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tapefix.report.layers import Gradient, Layer

# Colours that stand for the page's own, which differ in light and dark.
_INK, _GRID, _LINE, _ZERO, _NONE, _NAN = "#010101", "#020202", "#030303", "#040404", "#050505", "#060606"
_VARIABLES = {_INK: "muted", _GRID: "rule", _LINE: "fine", _ZERO: "zero", _NONE: "none", _NAN: "nan"}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tapefix",
    "font.size": 9,
    "font.family": "sans-serif",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
    **dict.fromkeys(["axes.edgecolor", "grid.color"], _GRID),
}


def decades(layers: Sequence[Layer]) -> tuple[int, int]:
    """The powers of ten between which all plots of a gradient lie."""
    logs = [math.log10(norm) for layer in layers for norm in layer.norms if 0 < norm < math.inf] or [0]
    return math.floor(min(logs) - 0.05), math.ceil(max(logs) + 0.05)


def overview(gradient: Gradient) -> str:
    """Every layer's norm in one plot, with axes."""
    layers = gradient.layers
    low, high = decades(layers)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="gradient norm")
        for layer in layers:
            _draw(axes, gradient, layer, (low, high), max(0.25, len(layers) ** -0.3))
        ticks = range(low, high + 1, math.ceil((high - low) / 5))
        gap = _gap(low, high)
        labels = ["None", "0", *(f"1e{each}" for each in ticks), "NaN"]
        axes.set_yticks([low - 2 * gap, low - gap, *ticks, high + gap], labels)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y")
        axes.spines[["top", "right"]].set_visible(False)
        return _svg(figure)


def strips(gradient: Gradient) -> list[str]:
    """A small plot for each layer, all on the overview's scales."""
    layers, plots = gradient.layers, []
    scale = decades(layers)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4, 0.42))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for layer in layers:
            lines = _draw(axes, gradient, layer, scale, 1)
            plots.append(_svg(figure))
            for line in lines:
                line.remove()
    return plots


def _gap(low: int, high: int) -> float:
    return (high - low) / 7


def _draw(axes: Any, gradient: Gradient, layer: Layer, scale: tuple[int, int], alpha: float) -> list[Any]:
    """The logarithm of the norms as a line, with a mark above or below it for each that has none."""
    (low, high), gap, norms = scale, _gap(*scale), layer.norms
    steps = [min((column + 1) * gradient.stride, gradient.steps) for column in range(len(norms))]
    logs = [math.log10(norm) if 0 < norm < math.inf else math.nan for norm in norms]
    dots = "." if sum(map(math.isfinite, logs)) < 12 else ""
    lines = axes.plot(steps, logs, color=_LINE, linewidth=1.2, alpha=alpha, marker=dots)
    thinned = max(1, len(norms) // 32)
    for color, marker, level, marked in (
        (_NONE, "s", low - 2 * gap, [norm < 0 for norm in norms]),
        (_ZERO, "o", low - gap, [norm == 0 for norm in norms]),
        (_NAN, "x", high + gap, [not math.isfinite(norm) for norm in norms]),
    ):
        at = [
            step
            for column, step in enumerate(steps)
            if marked[column] and not (column % thinned and marked[column - 1])
        ]
        lines += axes.plot(at, [level] * len(at), marker, color=color, markersize=3.5) if at else []
    margin = max(gradient.steps / 60, 0.1)
    axes.set(xlim=(1 - margin, gradient.steps + margin), ylim=(low - 3 * gap, high + 2 * gap))
    return list(lines)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )
    svg = text.getvalue()
    # A style sheet and numbered ids would be the whole page's, and a namespace is needless inside HTML.
    svg = re.sub(
        r'(?s)<style.*?</style>|(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :]
    )
    for color, name in _VARIABLES.items():
        svg = svg.replace(color, f"var(--{name})")
    return re.sub(r"(\.\d\d)\d+", r"\1", re.sub(r"\s+", " ", svg))
