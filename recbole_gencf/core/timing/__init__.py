"""Predicting from times: trends, what a user did lately, and repeat purchases."""
