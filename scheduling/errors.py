"""The one error that users are meant to see."""


class InputError(Exception):
    """The input cannot be used. The message names the file or option, and the cause."""
