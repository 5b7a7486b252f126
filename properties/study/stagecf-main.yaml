title: StageCF against its paper's baselines
claim: StageCF beats every baseline.
runs:
  - StageCF
  - {model: StageCF, name: StageCF (paper), variant: StageCF-paper}
  - {model: FlowCF, baseline: True}
  - SLIMElastic
  - iALS
  - LightGCN
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: MultiDAE, settings: &users {train_batch_size: 256}}
  - {model: MultiVAE, settings: *users}
  - {model: MacridVAE, settings: *users}
  - {model: DiffRec, settings: *users}
