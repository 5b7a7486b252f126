# CFlowCF, the continuous variant of FlowCF (Liu et al., KDD 2025, Appendix A).
# base/Generative.yaml has the defaults that all our models share.

n_steps: 9              # N: training draws t from {0, ..., N-1} / N
s_steps: 2              # network passes at inference, which starts at step N - s_steps
prior: behavior         # X_0: behavior (Bernoulli of item frequency), frequency, uniform, gaussian or binary
dims_mlp: [300, 300]    # hidden layer sizes
time_embedding_size: 10  # width of the sinusoidal embedding of t
weight_init: xavier     # or spectral: start as a low-pass filter of the item graph (not in the paper)
average_epochs: 0       # score with a running average of the weights over about this many epochs (not in the paper)
dropout: 0.1            # before every linear layer, the first included
input_dropout: 0.0      # further dropout on the input (the paper's "initial dropout")
normalize_input: False  # scale the input to unit length (not in the paper); the dense priors need it

learning_rate: 0.001
stopping_step: 20
