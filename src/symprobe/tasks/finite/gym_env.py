# forwarding
from symprobe.tasks.finite.play import TaskEnv as TaskEnv  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
