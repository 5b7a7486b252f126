title: Priors and flows
claim: The behaviour-guided prior is best under both flows, and the discrete flow with it is best of all.
runs:
  - {model: FlowCF, sweep: {prior: [behavior, uniform, gaussian, binary]}}
  - {model: CFlowCF, sweep: {prior: [behavior, frequency, uniform, gaussian]}}
