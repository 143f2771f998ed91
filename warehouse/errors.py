"""The error that users see without a traceback."""


class UserError(Exception):
    """A mistake that the user can mend. The message says what is wrong and what to do."""
