"""What a layer's geometry shows without any control."""

from symprobe.analysis.geometry.gram import CONSTANT_TOLERANCE as CONSTANT_TOLERANCE  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.gram import Geometry as Geometry  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.gram import landmarks_of as landmarks_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.gram import double_centred as double_centred  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.gram import group_means as group_means  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
