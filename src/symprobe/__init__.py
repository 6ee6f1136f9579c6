"""Find out which of a task's symmetries a representation encodes.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import symprobe` is instant.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
