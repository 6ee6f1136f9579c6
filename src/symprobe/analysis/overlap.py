# forwarding
from symprobe.analysis.geometry.similarity import overlap as overlap  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.geometry.similarity import pair_means as pair_means  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
