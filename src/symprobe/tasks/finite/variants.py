# forwarding
from symprobe.tasks.finite.maze import redrawn as redrawn  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.maze import with_actions_rotated as with_actions_rotated  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.maze import symmetry_kept as symmetry_kept  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
