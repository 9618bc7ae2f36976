"""The data behind a figure of Matplotlib, in the shape that E2B's SDKs read as a chart."""

from __future__ import annotations

import datetime
import re
from typing import Any

import numpy
from matplotlib import category, dates
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import PathPatch, Wedge

from .common import Json

# At the end of an axis's label, as in "Time (s)" or "Time [s]".
UNIT = re.compile(r"(?:\s\((.*?)\)|\[(.*?)\])")


def describe_figure(figure: Any) -> Json:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) == 1:
        return charts[0]
    return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}


def describe_axes(axes: Any) -> Json:
    chart = (
        pie(axes) or bars(axes) or boxes(axes) or lines(axes) or scatter(axes) or {"type": "unknown", "elements": []}
    )
    return {"title": axes.get_title() or None, **chart}


def plain(value: Any) -> Any:
    """A number, a date or a name as JSON has it."""
    if isinstance(value, numpy.datetime64):
        return str(value.astype("datetime64[s]"))
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value) if isinstance(value, str) else float(value)


def label_of(artist: Any, kind: str, number: int) -> str:
    """Matplotlib starts the labels that it makes up with an underscore."""
    label = str(artist.get_label() or "_")
    return f"{kind} {number}" if label.startswith("_") else label


def axis_labels(x_axis: Any, y_axis: Any) -> Json:
    labels: Json = {}
    for name, axis in (("x", x_axis), ("y", y_axis)):
        text = axis.get_label_text()
        unit = UNIT.search(text)
        labels |= {f"{name}_label": text or None, f"{name}_unit": unit and (unit[1] or unit[2])}
    return labels


def tick_label_at(axis: Any, place: float) -> str:
    for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels()):
        if abs(tick - place) <= 0.5:
            return str(label.get_text())
    return f"{place:g}"


def point_chart(axes: Any, kind: str, elements: list[Json]) -> Json | None:
    if not elements:
        return None
    chart = {"type": kind, "elements": elements, **axis_labels(axes.xaxis, axes.yaxis)}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        scale, ticks = axis.get_scale(), axis.get_ticklocs()
        if isinstance(axis.get_major_locator(), dates.DateLocator):
            scale, ticks = "datetime", dates.num2date(ticks)
        elif isinstance(axis.get_major_locator(), category.StrCategoryLocator):
            scale = "categorical"
        chart[f"{name}_scale"], chart[f"{name}_ticks"] = scale, [plain(tick) for tick in ticks]
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    return chart


def lines(axes: Any) -> Json | None:
    # Lines such as those of axhline are drawn across the axes, and have no data.
    drawn = [line for line in axes.lines if line.get_transform() == axes.transData and len(line.get_xdata())]
    elements = [
        {"label": label_of(line, "Line", number), "points": [[plain(x), plain(y)] for x, y in zip(*line.get_data())]}
        for number, line in enumerate(drawn)
    ]
    return point_chart(axes, "line", elements)


def scatter(axes: Any) -> Json | None:
    groups = [group for group in axes.collections if isinstance(group, PathCollection)]
    elements = [
        {"label": label_of(group, "Group", number), "points": group.get_offsets().tolist()}
        for number, group in enumerate(groups)
    ]
    return point_chart(axes, "scatter", elements)


def pie(axes: Any) -> Json | None:
    elements = [
        {"label": wedge.get_label(), "angle": float(abs(wedge.theta2 - wedge.theta1)), "radius": float(wedge.r)}
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def bars(axes: Any) -> Json | None:
    """Bars that lie on their side are described as if they stood."""
    groups = [group for group in axes.containers if isinstance(group, BarContainer)]
    if not groups:
        return None
    across = int(groups[0].orientation == "horizontal")
    names, values = (axes.yaxis, axes.xaxis) if across else (axes.xaxis, axes.yaxis)
    elements = [
        {
            "group": label_of(group, "Group", number),
            "label": tick_label_at(names, bar.get_center()[across]),
            "value": float(value),
        }
        for number, group in enumerate(groups)
        for bar, value in zip(group, group.datavalues)
    ]
    return {"type": "bar", "elements": elements, **axis_labels(names, values)}


def boxes(axes: Any) -> Json | None:
    """Matplotlib keeps no record of a box plot, so its boxes are found among the shapes that it has drawn."""
    shapes = [line.get_xydata() for line in axes.lines if line.get_linestyle() != "None"]
    shapes += [patch.get_path().vertices[:5] for patch in axes.patches if isinstance(patch, PathPatch)]
    dots = [point for line in axes.lines if line.get_linestyle() == "None" for point in line.get_xydata()]
    for names, values, order in ((axes.xaxis, axes.yaxis, 1), (axes.yaxis, axes.xaxis, -1)):
        found = find_boxes([shape[:, ::order] for shape in shapes], [dot[::order] for dot in dots])
        if found:
            elements = [{"label": tick_label_at(names, place), **box} for place, box in sorted(found.items())]
            return {"type": "box_and_whisker", "elements": elements, **axis_labels(names, values)}
    return None


def find_boxes(shapes: list[Any], dots: list[Any]) -> dict[float, Json]:
    """By its place, each upright box that has a line across it and a whisker at either end."""
    strokes, found = [shape for shape in shapes if len(shape) == 2], {}
    for box in (shape for shape in shapes if len(shape) == 5 and (shape[0] == shape[-1]).all()):
        (left, bottom), (right, top) = box.min(axis=0), box.max(axis=0)
        middle = float(left + right) / 2
        whiskers = [stroke[:, 1] for stroke in strokes if numpy.allclose(stroke[:, 0], middle)]
        medians = [stroke[0, 1] for stroke in strokes if numpy.allclose(stroke[:, 0], (left, right))]
        if len(whiskers) >= 2 and medians:
            found[middle] = {
                "min": float(numpy.min(whiskers)),
                "first_quartile": float(bottom),
                "median": float(medians[0]),
                "third_quartile": float(top),
                "max": float(numpy.max(whiskers)),
                "outliers": [float(y) for x, y in dots if numpy.isclose(x, middle)],
            }
    return found
