# Defaults that all guided models share, beside those of the model that they wrap.

guide_weight: ~         # ~ chooses the blend and reranks; a number fixes it, from 0 (network alone) to 1 (guide alone)
guide_neighbours: ~     # how many neighbours each item keeps in the item graph; ~ is 128
guide_rank: 256         # eigenvectors in the low-pass filter, at most a 16th of the users or items
