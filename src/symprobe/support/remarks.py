"""The notes that are not printed."""


class Remark(str):
    """A note that asks nothing of the user, such as what was read. Only the report shows it.

    Any other note is also printed, so it should say what to do.
    """

    __slots__ = ()


def about(name: str, note: str) -> str:
    """The note with its subject in front. A remark stays one.

    >>> isinstance(about("rat1", Remark("8 units.")), Remark)
    True
    """
    return type(note)(f"{name}: {note}")
