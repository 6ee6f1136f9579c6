import sys

from symprobe.cli.app import main

sys.exit(main())
