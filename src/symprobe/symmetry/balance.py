# forwarding
from symprobe.symmetry.prediction import EVEN as EVEN  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import UNEVEN as UNEVEN  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import imbalance as imbalance  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import _standard_gaps as _standard_gaps  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
