"""The one exception that users are meant to see."""


class UserError(Exception):
    """An error in the options, the files or the installation.

    The message names the cause and the remedy. Errors from the Python API name keywords.

    Attributes:
        command_line_message: The same message, naming the command line's flags.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.command_line_message = message
