"""Public data sets, from their publishers."""
