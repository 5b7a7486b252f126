title: Sensitivity to steps, K, gamma and T
claim: More steps help up to a point, and K, gamma and T each have a best value inside their range.
runs:
  - {model: StageCF, variant: StageCF-paper, name: paper}
  - {model: StageCF, variant: StageCF-paper, name: steps, sweep: {n_steps: [5, 20, 200]}}
  - {model: StageCF, variant: StageCF-paper, name: K, sweep: {n_stages: [1, 50, 400]}}
  - {model: StageCF, variant: StageCF-paper, name: gamma, sweep: {gamma: [0, 5]}}
  - {model: StageCF, variant: StageCF-paper, name: T=1, settings: {diffusion_time: 1, sampling_time: 1}}
  - {model: StageCF, variant: StageCF-paper, name: T=8, settings: {diffusion_time: 8, sampling_time: 8}}
