# StageCF (Qin et al., 2026). variant/StageCF-paper.yaml gives the paper's literal procedure.
# base/Generative.yaml has the defaults that all our models share.

# The burn-down
n_stages: 300           # K: interest in an item starts at K
diffusion_time: 4.0     # T
n_steps: 100            # training draws t from {1, ..., n_steps} * T / n_steps
gamma: 0.1              # how much more slowly related items decay; 0 removes the decay factor
graph_rank: 16          # eigenvectors that stand for the item graph (not in the paper); ~ is the exact graph
decay: binomial         # binomial, exponential, power, linear or gaussian
decay_rate: 1.0         # multiplies time in the decay

# The network
dims_mlp: [600]         # hidden layer sizes
time_embedding_size: 10  # width of the sinusoidal embedding of t
weight_init: spectral   # start as a low-pass filter of the item graph (not in the paper); or xavier
average_epochs: 2       # score with a running average of the weights over about this many epochs (not in the paper)
input_dropout: 0.5      # on the input only (the paper's dropout)
dropout: 0.0            # before every linear layer, the first included

# The loss
scheme: M1              # M0 no diffusion, M1 one pass, M2 denoising, M3 diffusive
noise: burn_down        # or gaussian, under M2 and M3
noise_scale: 0.01       # the Gaussian noise's variance at T
objective: instantaneous  # or finite_time
importance_weight: True  # weight each item's loss by its survival, as the paper does
sampled_items: 4096     # the shortcut sums over about this many other items a batch, unbiased; ~ sums over all

# Inference
sampler: auto           # one_pass, mean, bridge or poisson; auto is one_pass (M0, M1), mean (M2) or bridge (M3)
sampling_time: 1.0      # T': the time at which the history is taken to stand
sampling_steps: ~       # reverse steps from T' to 0; ~ makes them as long as the training steps
burn_up_share: 1.0      # stop after this share of the reverse steps

learning_rate: 0.002
weight_decay: 0.00003
stopping_step: 15
