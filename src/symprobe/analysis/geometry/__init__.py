"""What a layer's geometry shows without any control."""

from symprobe.analysis.geometry.gram import Geometry as Geometry  # noqa: E402, E501, F401, I001, RUF100  # fmt: skip  # isort: skip  # moved
