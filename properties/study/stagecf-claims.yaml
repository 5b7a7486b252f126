title: StageCF's three central claims
claim: Sampling beats one pass, diffusive training beats none, and the decay factor helps.
# For gowalla and yelp2018. Each row's epoch is chosen by its own inference, on one fixed sample of users.
# For the decay factor under the sampler, run it again with --reference=paper, which trains nothing.
settings: {valid_users: 1000}
reference: one pass
runs:
  - {model: StageCF, variant: StageCF-paper, name: paper}
  - {model: StageCF, variant: StageCF-paper, name: "paper, no decay factor", settings: {gamma: 0}}
  - {model: StageCF, variant: StageCF-paper, name: one pass, settings: {scheme: M1, sampler: one_pass}}
  - model: StageCF
    variant: StageCF-paper
    name: one pass, no decay factor
    settings: {scheme: M1, sampler: one_pass, gamma: 0}
  - {model: StageCF, variant: StageCF-paper, name: "one pass, no diffusion", settings: {scheme: M0, sampler: one_pass}}
