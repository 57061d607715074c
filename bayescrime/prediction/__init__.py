"""Draws of crime over places, and the tables, hotspots, maps and files made from them."""

from bayescrime.prediction.hotspots import Hotspots
from bayescrime.prediction.prediction import Prediction

__all__ = ["Hotspots", "Prediction"]
