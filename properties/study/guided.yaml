title: Guided models against FlowCF and EASE
# Take the EASE row with the best valid_score in results.csv as the tuned one.
runs:
  - GuidedFlowCF
  - GuidedStageCF
  - GuidedMaskCF
  - {model: FlowCF, baseline: True}
  - {model: EASE, sweep: {reg_weight: [20, 70, 250, 800]}}
