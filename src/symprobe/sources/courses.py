# forwarding
from symprobe.sources.checkpoints import checkpoints_of as course_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
