# forwarding
from symprobe.tasks.spaces import check_shape as check_shape  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.spaces import check_actions as check_actions  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
