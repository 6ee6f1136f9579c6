# forwarding
from symprobe.sources.names import model_names as model_names  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.sources.names import layers_of as layers_of  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
