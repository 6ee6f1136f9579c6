# forwarding
from symprobe.symmetry.search import search_statistically as search_statistically  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
