# forwarding
from symprobe.analysis.verdict import ALPHA as ALPHA  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.verdict import verdict as verdict  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
