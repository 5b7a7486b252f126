title: The decay factor and the importance weight
claim: Both are crucial, the decay factor more so.
settings: {gamma: 1.0}
runs:
  - StageCF
  - {model: StageCF, name: no decay factor, settings: {gamma: 0}}
  - {model: StageCF, name: no importance weight, settings: {importance_weight: False}}
