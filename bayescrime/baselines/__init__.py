"""The methods that a new forecast has to beat. All follow `prediction.forecaster.Forecaster`."""

from bayescrime.baselines.cell_sepp import CellSEPP
from bayescrime.baselines.classifiers import MonthlyClassifier
from bayescrime.baselines.parametric_sepp import ParametricSEPP
from bayescrime.baselines.rescaled import Rescaled
from bayescrime.baselines.routines import RoutineActivity
from bayescrime.baselines.smoothing import KernelDensity, MovingAverage, PriorCounts
from bayescrime.baselines.trees import TreeEnsemble

__all__ = [
    "CellSEPP",
    "KernelDensity",
    "MonthlyClassifier",
    "MovingAverage",
    "ParametricSEPP",
    "PriorCounts",
    "Rescaled",
    "RoutineActivity",
    "TreeEnsemble",
]
