import sys

from recbole_gencf.cli import main

if __name__ == "__main__":
    sys.exit(main())
