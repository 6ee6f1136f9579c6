# forwarding
from symprobe.analysis.geometry.outputs import widened as widened  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.outputs import side_by_side as side_by_side  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.outputs import exact_predictions as exact_predictions  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.outputs import following as following  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
