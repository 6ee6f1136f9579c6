# forwarding
from symprobe.analysis.geometry.agreement import agreement as agreement  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
