title: FlowCF against its paper's baselines
claim: FlowCF beats every baseline on every metric.
runs:
  - FlowCF
  - BPR
  - LightGCN
  - SGL
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: CDAE, settings: &users {train_batch_size: 256}}
  - {model: MultiDAE, settings: *users}
  - {model: MultiVAE, settings: *users}
  - {model: MacridVAE, settings: *users}
  - {model: RecVAE, settings: *users}
  - {model: DiffRec, settings: *users}
