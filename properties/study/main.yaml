title: All our models against the strongest baselines
runs:
  - FlowCF
  - CFlowCF
  - StageCF
  - MaskCF
  - GuidedFlowCF
  - GuidedStageCF
  - GuidedMaskCF
  - {model: EASE, settings: {reg_weight: 500}, seeds: 1}
  # RecBole's batch of 2,048 users would give these models very few steps.
  - {model: MultiVAE, settings: &users {train_batch_size: 256}, seeds: 1}
  - {model: RecVAE, settings: *users, seeds: 1}
  - {model: DiffRec, settings: *users, seeds: 1}
