"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad input or config. The message names the cause and, where there is one, the remedy."""
