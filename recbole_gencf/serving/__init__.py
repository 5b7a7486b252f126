"""Saved models and recommendations. Nothing here imports RecBole."""
