# GuidedFlowCF: the settings of FlowCF.yaml, and these.

# The network departs from the paper's where that helped on validation data.
dims_mlp: [300]
weight_init: spectral
average_epochs: 2
normalize_input: True
input_dropout: 0.4
dropout: 0.0
learning_rate: 0.002
train_batch_size: ~

guide_weight: ~         # ~ chooses the blend and reranks; a number fixes it, from 0 (network alone) to 1 (guide alone)
guide_neighbours: ~     # ridge weights kept for each of over 4,096 items; ~ is 2^25 in all, and at least 1,000 each
guide_rank: 512         # eigenvectors in the low-pass filter, at most a 16th of the users or items
