title: Priors and flows
claim: The behaviour-guided prior is best under both flows, and the discrete flow with it is best of all.
runs:
  - {model: FlowCF, sweep: {prior: [behavior, uniform, gaussian, binary]}}
  - {model: CFlowCF, sweep: &priors {prior: [behavior, frequency, uniform, gaussian]}}
  # Our addition: a dense prior makes the input far longer than a history.
  - {model: CFlowCF, name: CFlowCF normalised, settings: {normalize_input: True}, sweep: *priors}
