# forwarding
from symprobe.llm.hidden_states import Reader as Reader  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
