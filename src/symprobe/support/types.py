# forwarding
from symprobe.support.arrays import Array as Array  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.support.arrays import Floats as Floats  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.support.arrays import Ints as Ints  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.support.arrays import Bools as Bools  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
# "symprobe.support.types"
