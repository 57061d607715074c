"""Judging models on what they have not seen: backtests, cross-validation and equity audits."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
