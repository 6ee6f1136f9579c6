"""How a user's tables, recordings and language models are read."""

from dataclasses import dataclass
from typing import Literal

from symprobe.settings.base import BaseSettings, setting
from symprobe.support.errors import SymprobeError

MAX_BINS = 2_000


@dataclass(frozen=True)
class TableSettings(BaseSettings):
    """Which columns, or arrays, are which. Those that are not given go by their usual names."""

    state: str = setting("state", "The column of state ids.")
    trial: tuple[str, ...] = setting((), "Columns that group rows which may share noise.")
    subject: tuple[str, ...] = setting((), "Columns that name the animal or other replicate.")
    session: tuple[str, ...] = setting((), "Columns that name a session of that subject.")
    layer: tuple[str, ...] = setting((), "Columns that name the layer or brain region.")
    time: tuple[str, ...] = setting((), "The column of the bins' times, in a time course.")
    units: tuple[str, ...] = setting((), "In a wide table, the units' columns, such as 'h*'.")
    unit_id: tuple[str, ...] = setting((), "In a long table, the columns that name the unit.")
    value: str | None = setting(None, "In a long table, the column of activity.")
    unlisted: Literal["missing", "zero"] | None = setting(
        None, "What a long table means where it has no row for a unit. Default: missing."
    )
    ignore: tuple[str, ...] = setting((), "Columns to leave out, such as 'pupil*'.")
    matrix: Literal["squared", "plain", "similarity"] | None = setting(
        None, "What a square table holds: squared or plain distances, or similarities."
    )
    sheet: str | None = setting(None, "The sheet of a workbook, if several hold a table.")


@dataclass(frozen=True)
class RecordingSettings(BaseSettings):
    """A spacing is the typical distance between neighbouring states."""

    corners: tuple[float, ...] = setting(
        (),
        "Camera x y of the centres of the maze's top-left and bottom-right cells, and, if the "
        "camera is turned, of the top-right one. For states with no y, the first and last x.",
    )
    times: tuple[float, ...] = setting((), "Use only these ranges: start stop [start stop …].")
    direction: Literal["any", "outbound", "inbound", "+x", "-x", "+y", "-y"] = setting(
        "any", "Use only travel in this direction."
    )
    origin: str | None = setting(None, "The state that outbound travel leads away from.")
    max_distance: float = setting(
        1.0, "Farther from every state, in spacings, is off the maze.", at_least=0
    )
    max_off_maze: float = setting(
        0.25, "A larger share of the movement off the maze is refused.", at_least=0, at_most=1
    )
    check_fit: bool = setting(True, "Refuse a position that fits the states far better if moved.")
    min_speed: float = setting(0.25, "Slower, in spacings per second, is immobile.", at_least=0)
    max_gap: float = setting(0.5, "Longer without a position, in seconds, is a gap.", at_least=0)
    min_occupancy: float = setting(
        1.0, "Seconds that a state needs to count as visited.", at_least=0
    )
    min_spikes: int = setting(20, "Spikes that a unit needs in the time that is used.", at_least=1)
    pass_seconds: float = setting(
        30.0, "Length of the stretches treated as independent.", at_least=0.1
    )
    shifts: int = setting(
        20, "Time-shifted copies that an effect must exceed.", at_least=5, at_most=1000
    )
    clock_rate: float = setting(
        1.0, "Ticks per second of the recording's times: 1000 for milliseconds.", at_least=1e-6
    )
    state: str = setting("state", "The column that names the state of a trial, interval or sample.")
    event: str | None = setting(None, "The trials' column of times that the window is around.")
    window: tuple[float, ...] = setting(
        (), "Seconds from that event, such as -0.2 0.5. Default: each trial's start to its stop."
    )
    bin: float | None = setting(
        None, "Divide the window into bins of these seconds, for a time course.", at_least=1e-4
    )
    where: tuple[str, ...] = setting((), "Use only such units: quality=good 'snr>3'.")
    region: str | None = setting(None, "The units' column of brain regions, or none to pool them.")
    stability: bool = setting(True, "Guard against lost units, and against drift across blocks.")
    position: str | None = setting(None, "The NWB series of positions, if there are several.")
    activity: str | None = setting(None, "The NWB units table or traces, if there are several.")
    intervals: str | None = setting(None, "An NWB table of intervals to use in place of trials.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.corners) not in (0, 2, 4, 6):
            raise SymprobeError(f"corners takes 2, 4 or 6 numbers, not {len(self.corners)}.")
        starts, stops = self.times[::2], self.times[1::2]
        if len(starts) != len(stops) or any(a >= b for a, b in zip(starts, stops, strict=True)):
            raise SymprobeError("times takes pairs of a start and a later stop, in seconds.")
        if self.window and not (len(self.window) == 2 and self.window[0] < self.window[1]):
            raise SymprobeError("window takes a start and a later stop, in seconds from the event.")
        if (self.event or self.bin) and not self.window:
            raise SymprobeError("Give the seconds around the event: --recording.window 0 0.5.")
        if self.bin and not 2 <= self.bins <= MAX_BINS:
            raise SymprobeError(
                f"The window holds {self.bins:,} bins of {self.bin:g} s, and a time course needs "
                f"2 to {MAX_BINS:,}. Both are in seconds."
            )

    @property
    def bins(self) -> int:
        """How many whole ones the window holds."""
        return int((self.window[1] - self.window[0]) / self.bin + 1e-6) if self.bin else 0


@dataclass(frozen=True)
class DataOptions(BaseSettings):
    table: TableSettings = TableSettings()
    recording: RecordingSettings = RecordingSettings()
    pool_sessions: bool = setting(False, "Make one pseudo-population of all sessions' units.")
    cells: bool | None = setting(None, "Test each unit by itself too. Default: in recordings.")
    shuffles: int = setting(2_000, "Shuffles in that test.", at_least=100, at_most=1_000_000)


@dataclass(frozen=True)
class LanguageOptions(BaseSettings):
    chat_template: bool = setting(False, "Wrap each prompt in the language model's chat template.")
    batch_size: int = setting(32, "Prompts per forward pass.", at_least=1)
    four_bit: bool = setting(False, "Load the language model in 4 bits. Needs bitsandbytes.")
