title: StageCF against its paper's baselines
claim: StageCF beats every baseline.
runs:
  - StageCF
  - {model: StageCF, name: StageCF (paper), variant: StageCF-paper}
  - {model: FlowCF, baseline: True}
  - SLIMElastic
  - iALS
  - LightGCN
  - MultiDAE
  - MultiVAE
  - MacridVAE
  - DiffRec
