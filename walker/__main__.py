import sys

from walker.cli.main import main

sys.exit(main())
