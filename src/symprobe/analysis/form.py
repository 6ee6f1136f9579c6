# forwarding
from symprobe.analysis.geometry.form import FORMS as FORMS  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
