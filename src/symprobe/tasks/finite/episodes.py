# forwarding
from symprobe.tasks.finite.task import ADDED_STATE as ADDED_STATE  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
