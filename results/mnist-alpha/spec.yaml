name: mnist-alpha
dataset: {name: mnist, split_seed: 0}
model:
- kind: mlp
  hidden: [256, 128]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.1, 0.2, 0.3]
alpha: [1.0, 0.75, 0.5, 0.0]
train:
  epsilon:
    linf: [0.3]
  norm: auto
  attack: auto
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: auto}
certify: {kind: auto, effort: 1.0}
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0]
