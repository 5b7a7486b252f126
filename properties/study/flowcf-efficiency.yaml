title: FlowCF's efficiency
claim: FlowCF converges faster, and infers faster, than the other generative models.
runs:
  - FlowCF
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: MultiVAE, settings: &users {train_batch_size: 256}}
  - {model: MacridVAE, settings: *users}
  - {model: RecVAE, settings: *users}
  - {model: DiffRec, settings: *users}
