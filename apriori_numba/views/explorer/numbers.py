"""Shares, money and other numbers, as the sentences of a report state them."""

import math
from typing import NamedTuple

from ..text import escape_unprintable
from .columns import NumberFormat

_MAX_EXTRA_DIGITS = 4
_MAX_SYMBOL_LENGTH = 3


class Currency(NamedTuple):
    """The text before and after an amount of money.

    >>> Currency.from_text("£"), Currency.from_text("EUR").suffix.strip()
    (Currency(prefix='£', suffix=''), 'EUR')
    """

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def from_text(cls, text: str | None) -> Currency:
        """Put a symbol before the amount, and a code or a word after it."""
        if not (text := escape_unprintable((text or "").strip())):
            return cls()
        is_symbol = len(text) <= _MAX_SYMBOL_LENGTH and not text[-1].isalnum() and text[-1] != "."
        return cls(prefix=text) if is_symbol else cls(suffix=f"\N{NO-BREAK SPACE}{text}")


def format_number(
    value: float, number_format: NumberFormat, currency: Currency, extra_digits: int = 0
) -> str:
    """Round `value` for a sentence. Only 0 and 1 are stated as 0% and 100%.

    >>> [format_number(share, "share", Currency()) for share in (0.493, 0.0012, 0.9996, 1)]
    ['49%', '0.12%', '99.96%', '100%']
    >>> format_number(-37713.4, "money", Currency("£")), format_number(3.956, "number", Currency())
    ('-£37,713', '3.96')
    """
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else str(value).replace("inf", "∞")
    if number_format == "share":
        decimals = _count_decimals(100 * value, 2) + extra_digits
        while value < 1 and round(100 * value, decimals) == 100:
            decimals += 1
        return f"{100 * value:.{decimals}f}%"
    if number_format == "money":
        decimals = (0 if abs(value) >= 100 else 2) + extra_digits
        return f"{'-' * (value < 0)}{currency.prefix}{abs(value):,.{decimals}f}{currency.suffix}"
    return f"{value:,.{_count_decimals(value, 3) + extra_digits}f}"


def format_contrast(
    values: tuple[float, float], number_format: NumberFormat, currency: Currency
) -> tuple[str, str]:
    """Format two `values`, with more digits if that tells them apart.

    >>> format_contrast((0.492, 0.488), "share", Currency())
    ('49.2%', '48.8%')
    """
    pairs = [
        (
            format_number(values[0], number_format, currency, extra_digits),
            format_number(values[1], number_format, currency, extra_digits),
        )
        for extra_digits in range(_MAX_EXTRA_DIGITS)
    ]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _count_decimals(value: float, significant_digits: int) -> int:
    return max(significant_digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
