title: Natural noise
claim: With low ratings added as positives, FlowCF stays ahead, and loses less than the VAEs.
# The added rows count as seen, so they leave the lists, which raises the metrics. Compare rows of equal noise.
runs:
  - {model: FlowCF, sweep: &noise {natural_noise: [False, True]}}
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: MultiVAE, settings: &users {train_batch_size: 256}, sweep: *noise}
  - {model: RecVAE, settings: *users, sweep: *noise}
  - {model: DiffRec, settings: *users, sweep: *noise}
