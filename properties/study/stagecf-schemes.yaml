title: Diffusion schemes M0 to M3
claim: Diffusive training and diffusive sampling both help, and the burn-down beats Gaussian noise under M2 and M3.
runs:
  - {model: StageCF, name: M0, settings: {scheme: M0}}
  - {model: StageCF, name: M1, settings: {scheme: M1}}
  - {model: StageCF, name: M2, settings: {scheme: M2}, sweep: &noises {noise: [burn_down, gaussian]}}
  # M2 reads its own dense output at each step, and drifts. RecBole's DiffRec takes only 5 steps.
  - {model: StageCF, name: M2 in 5 steps, settings: {scheme: M2, sampling_steps: 5}, sweep: *noises}
  - {model: StageCF, name: M3, settings: {scheme: M3}, sweep: *noises}
