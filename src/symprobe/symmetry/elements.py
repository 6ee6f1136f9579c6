# forwarding
from symprobe.symmetry.group import Elements as Elements  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import products_of as products_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
