"""The methods that a new forecast has to beat. All follow `prediction.forecaster.Forecaster`."""

from bayescrime.baselines.cell_sepp import CellSEPP
from bayescrime.baselines.parametric_sepp import ParametricSEPP
from bayescrime.baselines.rescaled import Rescaled
from bayescrime.baselines.smoothing import KernelDensity, MovingAverage, PriorCounts

__all__ = ["CellSEPP", "KernelDensity", "MovingAverage", "ParametricSEPP", "PriorCounts", "Rescaled"]
