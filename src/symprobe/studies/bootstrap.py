# forwarding
from symprobe.studies.summaries import bootstrap as bootstrap  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
