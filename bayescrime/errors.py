"""The errors and warnings that users meet."""


class InputError(ValueError):
    """Input that cannot be used as it is. The message names the cause and what settles it."""


class DataWarning(UserWarning):
    """Rows were dropped, merged or repaired, or the data suit the model badly."""


class FitWarning(UserWarning):
    """A fit failed its checks, so its numbers should not be acted on."""
