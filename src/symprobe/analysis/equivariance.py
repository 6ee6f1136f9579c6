# forwarding
from symprobe.analysis.geometry.form import rigidity as rigidity  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
