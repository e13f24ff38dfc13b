"""The entry point of ``python -m walker``."""

import sys

from walker.cli.main import main

sys.exit(main())
