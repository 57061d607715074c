"""Bayesian models of crime in space.

Names load on first use, so that reading a file does not wait for the samplers to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
