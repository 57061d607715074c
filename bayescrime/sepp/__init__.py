"""A self-exciting point process of true crime, seen through district reporting rates."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
