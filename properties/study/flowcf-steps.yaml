title: The step count N
claim: The best N depends on the data, and is 9 on the smaller data sets.
runs:
  - {model: FlowCF, sweep: {n_steps: [9, 3, 5, 20, 50, 100]}}
