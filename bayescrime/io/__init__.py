"""Files to frames: the readers, and the parsing of numbers, times and ids that they share."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
