# From the top of a checkout:
#   recbole-gencf compare --study=benchmarks/readings.yaml --dataset=gowalla --seeds=1 --output=readings
title: Other readings of StageCF
claim: Under some reading of the rebuilt parts, the paper's sampler beats one pass.
settings: {valid_users: 1000}
reference: one pass
runs:
  - {model: StageCF, variant: StageCF-paper, name: one pass, settings: {scheme: M1, sampler: one_pass}}
  - {model: StageCF, variant: StageCF-paper, name: paper, sweep: {sampling_time: [4.0, 1.0, 0.2]}}
  - {model: "benchmarks.readings:InputOverStages", variant: StageCF-paper}
  - {model: "benchmarks.readings:OutputUpToStages", variant: StageCF-paper}
  - {model: "benchmarks.readings:GraphScaledByUser", variant: StageCF-paper}
