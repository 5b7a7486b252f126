"""Training one model: from settings and data to a tested model and its files."""
