# StageCF as its paper describes it: the exact loss, and 100 binomial-bridge steps from T' = T = 4.
# Validation runs the sampler too, so on large data set valid_users.

scheme: M3
sampler: bridge
gamma: 1.0
diffusion_time: 4.0
sampling_time: 4.0
n_steps: 100
sampling_steps: ~
sampled_items: ~
