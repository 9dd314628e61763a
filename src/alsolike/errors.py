"""The one error that users are meant to see."""


class InputError(ValueError):
    """A mistake in a file, option or request. The message names the cause and the fix."""
