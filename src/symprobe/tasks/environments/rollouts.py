# forwarding
from symprobe.tasks.environments.play import mean_return as mean_return  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
