title: All five models against the strongest baselines
runs:
  - FlowCF
  - CFlowCF
  - StageCF
  - GuidedFlowCF
  - GuidedStageCF
  - {model: EASE, seeds: 1}
  - {model: MultiVAE, seeds: 1}
  - {model: RecVAE, seeds: 1}
  - {model: DiffRec, seeds: 1}
