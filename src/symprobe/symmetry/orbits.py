# forwarding
from symprobe.symmetry.group import MAX_ORDER as MAX_ORDER  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import TELLING_STATES as TELLING_STATES  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import MIRROR as MIRROR  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import ORBIT as ORBIT  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import Group as Orbits  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import observation_orbits as observation_orbits  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.evidence import of_observation_claims as of_observation_claims  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.symmetry.group import images_under as images_under  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
