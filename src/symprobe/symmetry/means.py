# forwarding
from symprobe.symmetry.prediction import MAX_TRANSITIONS as MAX_TRANSITIONS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
