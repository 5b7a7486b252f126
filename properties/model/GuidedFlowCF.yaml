# GuidedFlowCF: the settings of FlowCF.yaml and base/Guided.yaml, and these.

# The network departs from the paper's where that helped on validation data.
dims_mlp: [300]
weight_init: spectral
average_epochs: 2
normalize_input: True
input_dropout: 0.4
dropout: 0.0
learning_rate: 0.002
train_batch_size: ~
