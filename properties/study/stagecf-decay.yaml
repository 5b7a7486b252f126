title: Decay schemes
claim: The binomial burn-down beats the other decays, and random decays beat the deterministic one.
runs:
  - {model: StageCF, sweep: {decay: [binomial, exponential, power, linear, gaussian]}}
