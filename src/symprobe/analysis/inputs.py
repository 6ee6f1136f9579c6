# forwarding
from symprobe.analysis.space import with_input as with_input  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
