# iALS, a baseline from the implicit library (the `baselines` extra). The keys are that library's.

factors: 64             # width of the user and item vectors
regularization: 30.0    # the L2 penalty on both
alpha: 3.0              # the weight of an observed pair, against 1 for the others
iterations: 15          # rounds of alternating least squares
train_neg_sample_args: ~
