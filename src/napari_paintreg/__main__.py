import sys

from napari_paintreg.cli import main

sys.exit(main())
