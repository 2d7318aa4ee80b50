"""The one error that users are meant to see."""


class SorterError(Exception):
    """A failure that the user can mend. Its text names the cause and the fix."""
