# StageCF as its paper describes it, with none of our additions. Validation runs the sampler too, as in the paper, so
# on large data set valid_users.

# The exact graph and loss, and 100 binomial-bridge steps from T' = T = 4
scheme: M3
sampler: bridge
gamma: 1.0
graph_rank: ~
diffusion_time: 4.0
sampling_time: 4.0
n_steps: 100
sampling_steps: ~
sampled_items: ~

# Plain Adam from random weights
weight_init: xavier
average_epochs: 0
weight_decay: 0.0

# A point of the paper's grid; `tune --params_file=StageCF-paper` searches all of it
dims_mlp: [1000]
learning_rate: 0.001
input_dropout: 0.5
train_batch_size: 512
n_stages: 300
