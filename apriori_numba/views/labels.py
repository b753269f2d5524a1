"""Item labels for matplotlib: unique after truncation, and in fonts that have their glyphs."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ..exceptions import warn
from ..extras import import_optional
from ..typing import Item
from .text import escape_unprintable, get_display_width, truncate_middle

FONT_SIZE = 9
"""The size of labels, in points."""
_MAX_LABEL_LENGTH = 60


def _format_unquoted(item: Item) -> str:
    return escape_unprintable(str(item))


class PlotLabels:
    """The `texts` of some items, by item, and the `style` keywords to draw them with."""

    def __init__(
        self, items: Iterable[Item], format_label: Callable[[Item], str] = _format_unquoted
    ) -> None:
        full_texts = {item: format_label(item) for item in items}
        non_ascii = {char for text in full_texts.values() for char in text if not char.isascii()}
        families, missing = _choose_fonts(non_ascii)
        if missing:
            warn(
                f"No font that matplotlib knows has {''.join(sorted(missing)[:5])}, so such "
                "characters are drawn as escape sequences. Install one, such as Noto Sans CJK, and "
                "delete matplotlib's font cache. The explorer uses the browser's fonts."
            )
            escapes = {ord(char): char.encode("unicode_escape").decode() for char in missing}
            full_texts = {item: text.translate(escapes) for item, text in full_texts.items()}
        truncated = {
            item: truncate_middle(text, _MAX_LABEL_LENGTH) for item, text in full_texts.items()
        }
        text_counts = Counter(truncated.values())
        self.texts = {
            item: text if text_counts[text] == 1 else full_texts[item]
            for item, text in truncated.items()
        }
        self.style: dict[str, Any] = {"parse_math": False, "usetex": False, "fontfamily": families}


def estimate_label_size(texts: Iterable[str]) -> tuple[float, float]:
    """Estimate the maximum width and height of `texts` in inches, as capitals of `FONT_SIZE`."""
    line_lists = [text.split("\n") for text in texts]
    max_width = max((get_display_width(line) for lines in line_lists for line in lines), default=0)
    max_line_count = max(map(len, line_lists), default=1)
    return max_width * 0.66 * FONT_SIZE / 72, max_line_count * 1.3 * FONT_SIZE / 72


def _choose_fonts(characters: set[str]) -> tuple[list[str], set[str]]:
    """Return the default font families with fallbacks, and the `characters` that none has."""
    families = list(import_optional("matplotlib", "plot").rcParams["font.family"])
    font_manager = import_optional("matplotlib.font_manager", "plot")

    def get_characters(family: str) -> frozenset[str]:
        return _read_charmap(font_manager.findfont(font_manager.FontProperties(family=[family])))

    missing = characters
    for family in families if missing else ():
        missing = missing - get_characters(family)
    fonts = font_manager.fontManager.ttflist
    regular_families = {font.name for font in fonts if (font.style, font.weight) == ("normal", 400)}
    for family in sorted(regular_families):
        if not missing:
            break
        # The Last Resort font has only placeholder glyphs.
        if missing & (covered := get_characters(family)) and not family.startswith("Last Resort"):
            families.append(family)
            missing = missing - covered
    return families, missing


@cache
def _read_charmap(font_path: str) -> frozenset[str]:
    font = import_optional("matplotlib.font_manager", "plot").get_font(font_path)
    return frozenset(map(chr, font.get_charmap()))
