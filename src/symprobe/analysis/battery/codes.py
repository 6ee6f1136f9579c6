# forwarding
from symprobe.analysis.simulation.codes import ROUGH as ROUGH  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.simulation.codes import decoys as decoys  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
from symprobe.analysis.simulation.codes import symmetric_codes as symmetric_codes  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
