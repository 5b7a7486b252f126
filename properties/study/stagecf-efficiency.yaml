title: StageCF's convergence and efficiency
claim: StageCF converges faster than DiffRec, and its sampler costs about as much as DiffRec's.
runs:
  - StageCF
  - {model: StageCF, name: StageCF (paper), variant: StageCF-paper}
  - {model: FlowCF, baseline: True}
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: DiffRec, settings: {train_batch_size: 256}}
