# forwarding
from symprobe.tasks.finite.play import Steps as Steps  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.play import Sampler as Sampler  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
