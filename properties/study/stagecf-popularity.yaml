title: Accuracy by item popularity along the burn-up
claim: As the burn-up goes on, its recommendations move from popular items to personal ones.
by_popularity: True
runs:
  - {model: StageCF, variant: StageCF-paper, sweep: {burn_up_share: [0.25, 0.5, 0.75, 1.0]}}
