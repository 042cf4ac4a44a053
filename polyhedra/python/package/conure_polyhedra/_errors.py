"""What can go wrong."""


class Error(Exception):
    """The base of this module's exceptions."""


class BudgetError(Error):
    """The steps granted by `budget` ran out."""


class InvalidError(Error, ValueError):
    """An argument breaks the operation's precondition."""


class LimitError(Error):
    """An operand or a result is past one of the library's limits."""


class SpaceMismatchError(Error, ValueError):
    """An operand has another tuple than the operation needs."""


class UnboundedError(Error):
    """An optimum, a count or a loop was asked of a set that has no bound in that direction."""


class ParseError(Error, ValueError):
    """Text is not in the notation. `line` and `column` count from 1."""

    def __init__(self, message: str, line: int, column: int) -> None:
        super().__init__(message, line, column)
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return str(self.args[0])
