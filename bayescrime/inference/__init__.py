"""Samplers, priors, checks and saved files, shared by both models. PyMC loads only when a model is sampled."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
