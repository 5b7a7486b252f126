# iALS, a baseline from the implicit library (the `baselines` extra). The keys are that library's.

factors: 64
regularization: 30.0
alpha: 3.0
iterations: 15
train_neg_sample_args: ~
