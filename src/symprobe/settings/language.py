# forwarding
from symprobe.settings.data import LanguageOptions as LanguageOptions  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
