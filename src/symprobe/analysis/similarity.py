# forwarding
from symprobe.analysis.geometry.similarity import RelatedPairs as RelatedPairs  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
