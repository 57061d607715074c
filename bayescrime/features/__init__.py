"""Covariates from census tables, venues, check-ins, transit, trips and past incidents, by area or cell."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
