title: StageCF's convergence and efficiency
claim: StageCF converges faster than DiffRec, and its sampler costs about as much as DiffRec's.
runs:
  - StageCF
  - {model: StageCF, name: StageCF (paper), variant: StageCF-paper}
  - {model: FlowCF, baseline: True}
  - DiffRec
