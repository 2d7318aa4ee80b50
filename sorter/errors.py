"""The one error that users are meant to see."""


class SorterError(Exception):
    """A failure that the user can mend. Its text names the cause and the fix."""


class CodedError(SorterError):
    """Its `code` lets a client say it in another language, or offer a way on."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code
