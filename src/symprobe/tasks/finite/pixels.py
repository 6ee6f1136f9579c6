# forwarding
from symprobe.tasks.finite.observations import MAX_NUMBERS as MAX_NUMBERS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.observations import Scenes as Scenes  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.finite.observations import scenes as scenes  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
