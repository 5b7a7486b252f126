"""Training, tuning and comparing, as the commands do them."""
