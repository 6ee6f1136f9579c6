# forwarding
from symprobe.analysis.relation import Pairs as Pairs  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
