# forwarding
from symprobe.analysis.findings import FEW_UNITS as FEW_UNITS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.findings import most_telling as most_telling  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.findings import most_telling_of as most_telling_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
