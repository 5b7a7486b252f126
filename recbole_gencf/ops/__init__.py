"""Fast building blocks on torch tensors, which know nothing of any model."""
