"""Text on an Axes: set just as it is written, and placed by its measured extent."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from symprobe.report.page import Axes
from symprobe.report.wording import MAX_NAME, columns_of, short, short_names
from symprobe.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.text import Text

LINE = 1.2  # the least distance between lines of text, in font sizes
SLANT = 40  # degrees
LEVEL_NAME = 36  # letters, for names that are set level
MOST_LINES = 3
DOT = 3  # points: the most that a dot reaches from its centre
# Where the name of a point may go, in lines of text and nearest first.
OFFSETS = sorted(
    (step for step in product(range(-6, 7, 2), np.arange(-6, 7) * 1.25) if step[1]),
    key=lambda step: math.hypot(*step),
)


def inches(axes: Axes) -> tuple[float, float]:
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    return box.width / axes.figure.dpi, box.height / axes.figure.dpi


def width_of(text: "Text", words: str) -> float:
    """In inches, set level in the font of `text`."""
    from matplotlib.textpath import text_to_path

    font = text.get_fontproperties().copy()
    font.set_family(_families(font, words))
    return text_to_path.get_text_width_height_descent(words, font, ismath=False)[0] / 72


def make_literal(text: "Text") -> None:
    """Neither mathtext nor TeX reads it, and an installed font fills in for letters it lacks."""
    families = _families(text.get_fontproperties(), text.get_text())
    text.set(parse_math=False, usetex=False, fontfamily=families)


def _families(font: Any, words: str) -> list[str]:
    from matplotlib.font_manager import findfont, get_font

    if words.isascii():
        return list(font.get_family())
    own = get_font(findfont(font))
    lacking = [x for x in words if x.isprintable() and not own.get_char_index(ord(x))]
    return list(dict.fromkeys([*font.get_family(), *filter(None, map(_family_with, lacking))]))


@cache
def _family_with(letter: str) -> str | None:
    """Of the upright faces. Matplotlib's Last Resort has only placeholders."""
    from matplotlib.font_manager import fontManager, get_font

    faces = [face for face in fontManager.ttflist if (face.style, face.weight) == ("normal", 400)]
    for face in sorted(faces, key=lambda face: ("Sans" not in face.name, face.name)):
        if "Last Resort" not in face.name and get_font(face.fname).get_char_index(ord(letter)):
            return face.name
    return None


def fit(text: "Text", room: float) -> None:
    """Break the lines of a title that are wider than `room` inches, and cut very long ones."""
    lines = []
    for line in text.get_text().split("\n"):
        most = math.ceil(len(line) * room / max(width_of(text, line), room))
        for letters in range(most, 0, -1):
            cut = short(line, MOST_LINES * letters * columns_of(line) // len(line))
            pieces = textwrap.wrap(cut, letters)
            if all(width_of(text, piece) <= room for piece in pieces):
                lines += pieces
                break
    text.set_text("\n".join(lines))


def name_ticks(axis: "Axis", names: Iterable[object], **style: Any) -> None:
    """Names at 0, 1, 2 and so on: shortened, slanted and thinned out as far as they must be."""
    is_x = axis is axis.axes.xaxis
    labels = short_names(names, MAX_NAME if is_x else LEVEL_NAME)
    sample = axis.get_major_ticks(1)[0].label1
    sample.update(style)
    room = inches(axis.axes)[0 if is_x else 1] / max(len(labels), 1)
    line = LINE * float(sample.get_fontsize()) / 72
    needed = max((width_of(sample, name) + line / 3 for name in labels * is_x), default=line)
    # Short names, such as numbers, stay level if they must be thinned out anyway.
    if is_x and needed > (room if room >= line else 2 * line):
        needed, rotation = line, SLANT if room * math.sin(math.radians(SLANT)) >= line else 90
        style |= {"rotation": rotation, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        axis.set_tick_params(pad=0.7 * float(sample.get_fontsize()))
    every = math.ceil(needed / room)
    for tick in axis.set_ticks(range(0, len(labels), every), labels[::every], **style):
        make_literal(tick.label1)


def thin_numbers(axis: "Axis") -> None:
    """Fewer ticks along x until their numbers stand apart. Matplotlib expects three digits."""
    locator, sample = axis.get_major_locator(), axis.get_major_ticks(1)[0].label1
    per_unit = inches(axis.axes)[0] / np.ptp(axis.get_view_interval())
    for fewer in (12, 8, 5, 4, 3, 2, 1):
        if not hasattr(locator, "default_params") or len(places := locator()) < 2:
            return  # its ticks were chosen, and are not counted
        numbers = axis.get_major_formatter().format_ticks(list(places))
        if width_of(sample, f"{max(numbers, key=len)}0") <= per_unit * (places[1] - places[0]):
            return
        axis.axes.locator_params(axis="x", nbins=fewer, min_n_ticks=1)


def name_points(axes: Axes, points: Floats, names: Sequence[str], colours: Sequence[Any]) -> None:
    """Each name with a line to its point: clear of the others, over the fewest dots, and near."""
    axes.autoscale_view()
    axes.apply_aspect()
    dots = axes.transData.transform(np.concatenate([line.get_xydata() for line in axes.lines]))
    taken: list[Any] = []
    for point, name, shade in zip(points, names, colours, strict=True):
        look = {"ha": "center", "va": "center", "size": "small", "textcoords": "offset points"}
        plate = {"fc": axes.get_facecolor(), "ec": shade, "alpha": 0.8, "pad": 1.2}
        leader = {"arrowstyle": "-", "color": shade, "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
        text = axes.annotate(name, point, (0, 0), bbox=plate, **look)  # type: ignore[arg-type]
        make_literal(text)
        line, pixels = LINE * float(text.get_fontsize()), axes.figure.dpi / 72
        box = text.get_window_extent().padded(1.5 * pixels)
        places = {step: box.translated(*np.multiply(step, line * pixels)) for step in OFFSETS}
        faults = {
            step: (
                place.count_overlaps(taken),
                axes.bbox.count_contains(place.corners()) < 4,
                place.padded(DOT * pixels).count_contains(dots),
            )
            for step, place in places.items()
        }
        taken.append(places[step := min(faults, key=faults.__getitem__)])
        text.set_position(np.multiply(step, line))
        end = text.get_position()
        axes.annotate("", point, end, textcoords="offset points", arrowprops=leader, zorder=2)


def hide_covered(axes: Axes) -> None:
    """Of texts in a crowded panel, only those stay that cover no earlier one."""
    axes.apply_aspect()
    taken: list[Any] = []
    for text in [text for text in axes.texts if text.get_text()]:
        if (box := text.get_window_extent()).count_overlaps(taken):
            text.remove()
        else:
            taken.append(box)


def as_label(name: object) -> str:
    """Matplotlib leaves a label that begins with an underscore out of the legend."""
    return f" {name}" if str(name).startswith("_") else str(name)
