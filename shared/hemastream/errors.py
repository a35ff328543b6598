"""Two kinds of error: the input is at fault, or something that we need is missing."""


class InputError(ValueError):
    """Input that cannot be used. The text names the cause, for the person who sent it.

    It may quote the input, so it is shown and dead-lettered, never logged.
    """


class UnavailableError(OSError):
    """Something is missing for now, so the work must wait. The text is safe to log."""
