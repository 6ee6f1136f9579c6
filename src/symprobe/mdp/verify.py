# forwarding
from symprobe.mdp.reduction import SUCCESSORS_SHOWN as SUCCESSORS_SHOWN  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.mdp.reduction import NONE as NONE  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.mdp.reduction import Counterexample as Counterexample  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.mdp.reduction import check_partition as check_partition  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.mdp.reduction import _check_images as _check_images  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.mdp.reduction import describe as describe  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
