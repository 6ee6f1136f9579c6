# forwarding
from symprobe.analysis.geometry.components import MAX_STATES as MAX_STATES  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.components import LABELS as LABELS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.components import leading_components as leading_components  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
