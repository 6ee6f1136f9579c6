# forwarding
from symprobe.llm.puzzle import FORMATS as FORMATS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.llm.puzzle import NEED_A_TREE as NEED_A_TREE  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
