"""Regression of crime rates on the traits and the location of areas."""

from bayescrime.regression.fit import RegressionFit
from bayescrime.regression.model import RateRegression

__all__ = ["RateRegression", "RegressionFit"]
