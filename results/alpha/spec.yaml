name: alpha
dataset: {name: digits, test: 0.25, split_seed: 0}
model:
- kind: mlp
  hidden: [64]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.05, 0.1, 0.15, 0.2]
alpha: [1.0, 0.75, 0.5, 0.0]
train:
  epsilon:
    linf: [0.05, 0.15]
  norm: auto
  attack: auto
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: auto}
certify: {kind: bounds, effort: 1.0}
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0, 1, 2, 3, 4]
