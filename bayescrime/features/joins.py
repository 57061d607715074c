"""Buffered joins of points to areas, fast enough for hundreds of millions of points.

The few polygons are moved into the points' CRS, so that no point is ever projected. They are then cut
into thin horizontal slabs. A lookup table gives the slabs near a point, and the even-odd rule on the
handful of edges in each says exactly whether the point is inside.
"""

from typing import Any

import geopandas as gpd
import numba
import numpy as np
import shapely

from bayescrime.errors import InputError
from bayescrime.geo import as_areas

_ROWS, _COLUMNS = 2048, 256
# Projection leaves gaps of rounding error along shared edges; growing by a millimetre closes them.
_SEAM_M = 0.001
# A straight edge this short stays straight, to well within the seam, in any CRS.
_STRAIGHT_M = 100
_MOST_OVERLAP = 50


class AreaJoin:
    """Finds the areas within `buffer` metres of points whose coordinates are in `crs`.

    With a buffer, a point counts in every area that it is near. Without one it counts once.
    """

    def __init__(self, areas: gpd.GeoDataFrame, crs: Any, buffer: float = 0.0) -> None:
        if not 0 <= buffer < np.inf:
            raise InputError(f"buffer= is a distance in metres, 0 or more; got {buffer}.")
        areas = as_areas(areas)
        self.index = areas.index
        self._once = buffer == 0
        grown = areas.buffer(_SEAM_M, join_style="mitre") if self._once else areas.buffer(buffer, 8)
        depth = grown.area.sum() / shapely.box(*grown.total_bounds).area
        if depth > _MOST_OVERLAP:
            raise InputError(
                f"Grown by {buffer:g} m, the areas lie {depth:.0f} deep on average, and the limit is "
                f"{_MOST_OVERLAP}. Use a shorter distance, or larger areas."
            )
        polygons = grown.segmentize(_STRAIGHT_M).to_crs(crs)
        west, south, east, north = polygons.total_bounds
        self._origin = np.array([west, south])
        self._scale = np.array([_COLUMNS / (east - west), _ROWS / (north - south)]) * (1 - 1e-9)
        edges, owner = _edges(polygons.to_numpy())
        self._tables = _slabs((edges - np.tile(self._origin, 2)) * np.tile(self._scale, 2), owner)

    def pairs(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions of the point and of the area for every match, in the order of the points."""
        across, up = (x - self._origin[0]) * self._scale[0], (y - self._origin[1]) * self._scale[1]
        room = len(x) + len(x) // 2
        while True:
            found = np.empty((2, room), np.int32)
            needed = _match(across, up, *self._tables, self._once, found)
            if needed <= room:
                return found[0, :needed], found[1, :needed]
            room = needed


def _edges(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every edge as (x0, y0, x1, y1) with y0 < y1, and the position of its polygon."""
    parts, part_owner = shapely.get_parts(polygons, return_index=True)
    rings, ring_part = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    edges = np.hstack([corners[:-1], corners[1:]])
    keep = (ring[:-1] == ring[1:]) & (edges[:, 1] != edges[:, 3])
    edges = np.where(edges[:, [1]] < edges[:, [3]], edges, edges[:, [2, 3, 0, 1]])
    return edges[keep], part_owner[ring_part[ring[:-1][keep]]]


def _spans(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's position, repeated beside every whole number from its `first` to its `last`."""
    first = first.astype(np.int64)
    length = last.astype(np.int64) - first + 1
    item = np.repeat(np.arange(len(first)), length)
    return item, np.arange(len(item)) - np.repeat(np.cumsum(length) - length - first, length)


def _slabs(edges: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, ...]:
    """The tables that `_match` reads, from edges measured in pixels. A slab is one polygon in one row."""
    edge, row = _spans(edges[:, 1], edges[:, 3])
    order = np.lexsort((owner[edge], row))
    edge, row = edge[order], row[order]
    edges, owner = edges[edge], owner[edge]
    first = np.flatnonzero(np.r_[True, (np.diff(row) != 0) | (np.diff(owner) != 0)])
    left = np.minimum.reduceat(edges[:, [0, 2]].min(axis=1), first)
    right = np.maximum.reduceat(edges[:, [0, 2]].max(axis=1), first)
    slab, column = _spans(left, right)
    pixel = row[first][slab] * _COLUMNS + column
    starts = np.r_[0, np.cumsum(np.bincount(pixel, minlength=_ROWS * _COLUMNS))]
    slabs = np.column_stack([owner[first], first, np.r_[first[1:], len(edge)]])
    nearby = slabs[slab[np.argsort(pixel, kind="stable")]]
    return starts.astype(np.int32), nearby.astype(np.int32), edges


@numba.njit(cache=True, nogil=True)
def _match(
    x: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    nearby: np.ndarray,
    edges: np.ndarray,
    once: bool,
    found: np.ndarray,
) -> int:
    """Write as many matches as fit into `found`, and return how many there are."""
    count = 0
    for point in range(len(x)):
        px, py = x[point], y[point]
        if not (0 <= px < _COLUMNS and 0 <= py < _ROWS):
            continue
        pixel = int(py) * _COLUMNS + int(px)
        for slab in range(starts[pixel], starts[pixel + 1]):
            inside = False
            for edge in range(nearby[slab, 1], nearby[slab, 2]):
                x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
                inside ^= (y0 <= py) & (py < y1) & ((px - x0) * (y1 - y0) < (py - y0) * (x1 - x0))
            if inside:
                if count < found.shape[1]:
                    found[0, count], found[1, count] = point, nearby[slab, 0]
                count += 1
                if once:
                    break
    return count
