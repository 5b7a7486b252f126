"""Speed and memory, beside literal baselines. Run `python -m benchmarks --help` in the checkout."""
