"""The models in plain torch. Items are numbered from 0, with no padding id, and nothing here imports RecBole."""
