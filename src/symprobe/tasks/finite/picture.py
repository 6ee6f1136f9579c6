# forwarding
from symprobe.tasks.finite.task import MAX_PIXELS as MAX_PIXELS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.task import MAX_NODES as MAX_NODES  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.task import picture as picture  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.task import _by_value as _by_value  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
