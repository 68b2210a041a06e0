name: mnist-3v7
dataset:
  name: mnist
  classes: ['3', '7']
  split_seed: 0
model:
- {kind: logistic, C: 1.0}
norm: [linf]
epsilon:
  linf: [0.0, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.225, 0.25]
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
- {kind: fgsm}
- {kind: auto}
certify: {kind: auto, effort: 1.0}
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0]
