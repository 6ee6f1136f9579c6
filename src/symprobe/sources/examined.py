# forwarding
from symprobe.sources.model_source import FRESH as FRESH  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.sources.model_source import model_source as examined_source  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
