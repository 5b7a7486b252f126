"""Train a model: `python run_recbole_gencf.py --model=FlowCF --dataset=ml-1m`. The same as `recbole-gencf train`."""

import sys

from recbole_gencf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
