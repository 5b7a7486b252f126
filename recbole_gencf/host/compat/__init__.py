"""Repairs for what crashes in RecBole on current libraries."""
