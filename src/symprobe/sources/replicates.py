# forwarding
from symprobe.sources.pooling import as_replicates as as_replicates  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
