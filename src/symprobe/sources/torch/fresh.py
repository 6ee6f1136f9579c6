# forwarding
from symprobe.sources.torch.copies import untrained_copy as fresh_copy  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
