"""Searching for settings on validation rows."""
