# forwarding
from symprobe.sources.pooling import pool_sessions as pool_sessions  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
