name: gate
dataset:
  name: breast_cancer
  test: 0.25
  drop: []
  limit: 60
  split_seed: 0
  text: []
model:
- {kind: logistic, C: 1.0}
norm: [linf]
epsilon:
  linf: [0.0, 0.1, 0.3]
alpha: [1.0]
train:
  epsilon: {}
  norm: auto
  attack: auto
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: auto}
certify: bounds
threat:
  units: std
  bounds: none
  frozen: []
  increase_only: []
  decrease_only: []
  integer: []
seed: [0]
expect: []
