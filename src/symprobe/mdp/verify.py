# forwarding
from symprobe.mdp.reduction import Counterexample as Counterexample  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
