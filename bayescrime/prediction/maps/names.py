"""Writing names on a map where they have room, and pointing to the places that matter most where not."""

from collections.abc import Collection
from typing import Any

import numpy as np
import shapely
from geopandas import GeoSeries
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

from bayescrime.prediction.maps.legends import INK
from bayescrime.prediction.wording import short

_HALO = [withStroke(linewidth=2, foreground="white", alpha=0.85)]
LABEL: dict[str, Any] = {"color": INK, "zorder": 8, "parse_math": False, "path_effects": _HALO}
_SIZE = 6.5


def write_names(
    axes: Axes, named: GeoSeries, wanted: Collection[Any], taken: list[shapely.Geometry], inches: float
) -> None:
    """Name the shapes by their ids, clear of everything ``taken``, in axes that are so many inches wide.

    A name goes inside its shape if it fits. If not, it is left off, unless it is ``wanted``: then it goes
    nearby, with a line to the shape.
    """
    font = font_manager.FontProperties(size=_SIZE)
    glyphs = font_manager.get_font(font_manager.findfont(font)).get_charmap()
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    metres_a_point, window = (right - left) / (72 * inches), shapely.box(left, bottom, right, top)
    for name, shape in sorted(named.items(), key=lambda item: item[0] not in wanted):
        text = short(name)
        if not all(ord(letter) in glyphs for letter in text):
            continue
        width = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        half = metres_a_point * (np.array([width, _SIZE]) / 2 + 1)
        middle = shapely.get_point(shapely.maximum_inscribed_circle(shape, half[1] / 4), 0)
        box = _free_box(middle, half, 4, shape, taken)
        if box is None and name in wanted and window.contains(middle):
            near = [*taken, middle.buffer(1.5 * half[1])]
            # By preference it lies on none of the wanted shapes, where it would seem to be theirs.
            box = _free_box(middle, half, 25, window, [*near, *named.loc[list(wanted)]])
            box = box or _free_box(middle, half, 25, window, near)
            if box is not None:
                line = shapely.shortest_line(middle, box)
                axes.plot(*line.xy, color=INK, lw=0.5, marker=".", ms=2, markevery=[0], zorder=7, path_effects=_HALO)
                taken.append(line)
        if box is not None:
            taken.append(box)
            x, y = box.centroid.coords[0]
            axes.text(x, y, text, font=font, ha="center", va="center_baseline", **LABEL)


def _free_box(
    middle: shapely.Point, half: NDArray, reach: int, within: shapely.Geometry, taken: list[shapely.Geometry]
) -> shapely.Geometry | None:
    """The box of that half-size nearest the middle that lies mostly ``within`` and touches nothing taken."""
    steps = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    centres = middle.coords[0] + half[1] * steps[np.argsort(np.hypot(*steps.T), kind="stable")]
    boxes = shapely.box(*(centres - half).T, *(centres + half).T)
    across = centres[:, None] + half * np.array([[-0.75, 0], [0, -0.7], [0, 0.7], [0.75, 0]])
    free = shapely.contains_xy(within, *across.T).all(axis=0)
    free[shapely.STRtree(boxes).query(np.array(taken, object), "intersects")[1]] = False
    return boxes[free.argmax()] if free.any() else None
