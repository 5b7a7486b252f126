title: Random noise
claim: With 10 to 50% of random false positives, FlowCF stays ahead of the VAE and diffusion baselines.
runs:
  - {model: FlowCF, sweep: &noise {random_noise: [0.1, 0.2, 0.3, 0.4, 0.5]}}
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: MultiVAE, settings: &users {train_batch_size: 256}, sweep: *noise}
  - {model: DiffRec, settings: *users, sweep: *noise}
