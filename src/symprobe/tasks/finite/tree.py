# forwarding
from symprobe.tasks.finite.builtin import tree_task as tree_task  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
