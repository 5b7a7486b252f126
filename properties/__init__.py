"""Property files: model defaults, data set presets, search spaces and studies."""
