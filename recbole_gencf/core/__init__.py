"""The models in plain torch, with no RecBole."""
