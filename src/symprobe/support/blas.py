# forwarding
from symprobe.support.threads import one_thread as one_thread  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
