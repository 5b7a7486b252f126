title: Natural noise
claim: With low ratings added as positives, FlowCF stays ahead, and loses less than the VAEs.
runs:
  - {model: FlowCF, sweep: &noise {natural_noise: [False, True]}}
  - {model: MultiVAE, sweep: *noise}
  - {model: RecVAE, sweep: *noise}
  - {model: DiffRec, sweep: *noise}
