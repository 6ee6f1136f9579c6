# forwarding
from symprobe.settings.training import TrainSettings as TrainSettings  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
