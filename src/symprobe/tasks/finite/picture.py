# forwarding
from symprobe.tasks.finite.task import picture as picture  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
