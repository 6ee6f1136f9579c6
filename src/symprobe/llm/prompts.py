# forwarding
from symprobe.llm.puzzle import Puzzle as Puzzle  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
