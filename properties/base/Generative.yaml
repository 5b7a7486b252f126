# Defaults that all our models share. A model's own file overrides them.

shortcuts: True         # False runs the dense definition: the same model, much more slowly

train_batch_size: ~     # users; ~ is the power of two from 256 to 8,192 that makes about 16 steps an epoch
epochs: 500
train_neg_sample_args: ~
eval_batch_size: 65536  # pairs, under sampled or labelled evaluation; full ranking uses larger batches
