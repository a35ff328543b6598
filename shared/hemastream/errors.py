"""The one error that means "the input is at fault"."""


class InputError(ValueError):
    """Input that cannot be used. The text names the cause, for the person who sent it.

    It may quote the input, so it is shown and dead-lettered, never logged.
    """
