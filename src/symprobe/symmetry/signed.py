# forwarding
from symprobe.symmetry.generator import SignedPermutation as SignedPermutation  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.generator import ActionPermutation as ActionPermutation  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.generator import best_match as best_match  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.generator import unbounded as unbounded  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
