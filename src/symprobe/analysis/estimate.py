# forwarding
from symprobe.analysis.model.estimate import pool as pool  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
