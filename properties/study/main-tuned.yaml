title: Our models against tuned baselines
# Run it with --tune=N. The slow baselines have fewer trials and seeds, which the table shows.
settings: {eval_step: 2}
runs:
  - GuidedMaskCF
  - MaskCF
  - StageCF
  - FlowCF
  - EASE
  - iALS
  - ItemKNN
  - {model: SLIMElastic, trials: 6, seeds: 1}
  - {model: BPR, trials: 6, seeds: 1}
  - {model: LightGCN, trials: 3, seeds: 1}
  - {model: MultiVAE, trials: 6, seeds: 1}
  - {model: RecVAE, trials: 4, seeds: 1}
  - {model: DiffRec, trials: 6, seeds: 1}
