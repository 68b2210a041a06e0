name: one-step-2
dataset:
  name: digits
  test: 0.25
  classes: ['3', '8']
  split_seed: 0
model:
- {kind: logistic, C: 1.0}
norm: [linf, l2]
epsilon:
  linf: [0.0, 0.03, 0.06, 0.09, 0.12, 0.15, 0.18, 0.21, 0.24, 0.27, 0.3]
  l2: [0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.05, 1.2, 1.35, 1.5]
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
threat: {units: raw, bounds: none}
seed: [0]
