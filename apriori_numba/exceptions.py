"""The exceptions and the warning that the library raises.

A message is a string or a template string. A template may interpolate a `Parameter` or
`Arguments`, which stay data, so that the command line can write them as flags.
"""

import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from string.templatelib import Template, convert

type Message = str | Template


@dataclass(frozen=True)
class Parameter:
    """The name of a parameter, in a message."""

    name: str

    def __str__(self) -> str:
        return self.name


class Arguments(dict[str, object]):
    """Keyword arguments, in a message. `...` stands for a value that the user chooses.

    >>> print(Arguments(by=..., missing=["?"]))
    by=..., missing=['?']
    """

    def __str__(self) -> str:
        return ", ".join(f"{k}={'...' if v is ... else repr(v)}" for k, v in self.items())


type MessagePart = str | Parameter | Arguments
type Suggestions = Mapping[str, Arguments | str]
"""For each description, the keyword arguments to add or a line of code."""


def _iter_parts(message: Message) -> Iterator[MessagePart]:
    for part in [message] if isinstance(message, str) else message:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Template):
            yield from _iter_parts(part.value)
        elif isinstance(part.value, Parameter | Arguments):
            yield part.value
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


class StructuredError(Exception):
    """An exception whose cause is available as attributes.

    Attributes
    ----------
    code : str or None
        A stable identifier of the cause, such as `"non_item_column"`.
    parameter : str or None
        The parameter that the error is about. By default, the first that the message names.
    column, row, value
        The cell that the error is about, as far as it is known. `value` is also the value of an
        invalid `parameter`.
    limit : int or None
        The limit that `value` exceeds.
    profile : str
        The profile of the input's columns, or an empty string.
    suggestions : dict
        For each way to resolve the error, its description and the keyword arguments to add, or a
        line of code.
    """

    def __init__(
        self,
        message: Message,
        *,
        code: str | None = None,
        parameter: str | None = None,
        column: Hashable = None,
        row: Hashable = None,
        value: object = None,
        limit: int | None = None,
        profile: str = "",
        suggestions: Suggestions | None = None,
    ) -> None:
        self._parts = tuple(_iter_parts(message))
        names = (
            part.name if isinstance(part, Parameter) else next(iter(part), None)
            for part in self._parts
            if not isinstance(part, str)
        )
        self.code, self.parameter = code, parameter or next(names, None)
        self.column, self.row, self.value, self.limit = column, row, value, limit
        self.profile, self.suggestions = profile, dict(suggestions or {})
        super().__init__(self.format_message(str, self.suggestions))

    def format_message(
        self, format_part: Callable[[MessagePart], str], suggestions: Suggestions
    ) -> str:
        """Build the full message, with `format_part` for each parameter and each argument list."""
        lines = ["".join(map(format_part, self._parts)), *self.profile.splitlines()]
        if suggestions:
            width = max(map(len, suggestions)) + 1
            lines.append("Options:")
            lines += (f"  {k + ':':{width}}  {format_part(v)}" for k, v in suggestions.items())
        return "\n".join(lines)


class InputError(StructuredError, ValueError):
    """The data or an argument is invalid or ambiguous. The message names the cause and the options.

    Where they apply, the attributes `code`, `parameter`, `column`, `row`, `value`, `profile` and
    `suggestions` hold the same facts as data.
    """


class TooManyResults(StructuredError, RuntimeError):
    """A result would exceed `max_results` or the available memory."""


class DataWarning(UserWarning):
    """The data was read, but something in it looks unintended."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the first caller outside this package."""
    package_prefix = os.path.dirname(__file__) + os.sep
    warnings.warn(message, DataWarning, skip_file_prefixes=(package_prefix,))
