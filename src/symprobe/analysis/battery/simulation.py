# forwarding
from symprobe.analysis.simulation.battery import Simulation as Simulation  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
