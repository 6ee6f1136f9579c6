# forwarding
from symprobe.symmetry.prediction import MAX_TRANSITIONS as MAX_TRANSITIONS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import SLACK as SLACK  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import DOUBTFUL as DOUBTFUL  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.prediction import MARGIN as MARGIN  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
