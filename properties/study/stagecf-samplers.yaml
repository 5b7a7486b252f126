title: Losses and samplers
claim: The instantaneous loss with the binomial bridge is best, and the two losses are close.
runs:
  - model: StageCF
    variant: StageCF-paper
    sweep: {objective: [instantaneous, finite_time], sampler: [bridge, poisson]}
