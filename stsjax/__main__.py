import sys

from stsjax.cli.main import main

sys.exit(main())
