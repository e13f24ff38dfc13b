"""A plugin web spider on Twisted. Start with `WalkerSender`. The public names are listed in ``__init__.pyi``."""

import lazy_loader

from walker._version import VERSION

__version__ = VERSION

# Each name is imported on first use, so that `walker --help` and every start of twistd stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("aio")  # a module, which `from walker import *` should not load
