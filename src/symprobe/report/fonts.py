"""Text that matplotlib sets just as it is written, in any script."""

from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def make_literal(text: Text) -> None:
    """Neither mathtext nor TeX reads it, and an installed font fills in for letters it lacks."""
    text.set_parse_math(False)
    text.set_usetex(False)
    if text.get_text().isascii():
        return
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lacking = [x for x in text.get_text() if x.isprintable() and not own.get_char_index(ord(x))]
    families = dict.fromkeys(filter(None, map(_family_with, lacking)))
    text.set_fontfamily([*text.get_fontfamily(), *families])


@cache
def _family_with(letter: str) -> str | None:
    return next((name for name, font in _fonts() if font.get_char_index(ord(letter))), None)


@cache
def _fonts() -> list[tuple[str, FT2Font]]:
    """One upright face of each family. Matplotlib's Last Resort has only placeholders."""
    files = {
        entry.name: entry.fname
        for entry in font_manager.fontManager.ttflist
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name
    }
    sans_first = sorted(files, key=lambda name: ("Sans" not in name, name))
    return [(name, FT2Font(files[name])) for name in sans_first]
