"""Settings: their rules, the shipped property files, and reading YAML."""
