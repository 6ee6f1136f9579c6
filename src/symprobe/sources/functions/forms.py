# forwarding
from symprobe.sources.functions.arrays import as_array as as_array  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.sources.functions.arrays import coarse as coarse  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
