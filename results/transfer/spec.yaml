name: transfer
dataset: {name: digits, test: 0.25, split_seed: 0}
model:
- {kind: logistic, C: 1.0}
- kind: mlp
  hidden: [64]
  activation: relu
- kind: mlp
  hidden: [64, 32]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2]
alpha: [1.0, 0.5]
train:
  epsilon:
    linf: [0.1]
  norm: auto
  attack: auto
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: pgd, steps: 40, step_size: auto, restarts: 1}
- {kind: auto}
certify: {kind: bounds, effort: 1.0}
transfer: pgd
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0]
