# forwarding
from symprobe.sources.recordings.movement import with_conjunctions as with_conjunctions  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
