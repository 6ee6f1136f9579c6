# forwarding
from symprobe.tasks.environments.instances import Env as Env  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.environments.instances import env_name as env_name  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.environments.instances import is_env_id as is_env_id  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.environments.instances import is_numeric as is_numeric  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.environments.instances import make_env as make_env  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.tasks.environments.instances import wrappers_of as wrappers_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
