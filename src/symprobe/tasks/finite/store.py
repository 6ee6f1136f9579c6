# forwarding
from symprobe.tasks.finite.task import write_task as write_task  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.task import task_digest as task_digest  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
