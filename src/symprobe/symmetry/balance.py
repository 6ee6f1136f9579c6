# forwarding
from symprobe.symmetry.prediction import imbalance as imbalance  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
