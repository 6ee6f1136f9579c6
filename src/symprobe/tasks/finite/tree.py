# forwarding
from symprobe.tasks.finite.builtin import tree_task as tree_task  # noqa: I001, RUF100  # isort: skip
