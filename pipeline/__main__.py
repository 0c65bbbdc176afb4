import sys

from gramsift.pipeline.cli import main

sys.exit(main())
