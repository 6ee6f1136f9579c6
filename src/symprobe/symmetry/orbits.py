# forwarding
from symprobe.symmetry.group import Group as Orbits  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
