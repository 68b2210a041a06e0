name: one-step-10
dataset: {name: digits, test: 0.25, split_seed: 0}
model:
- {kind: logistic, C: 1.0}
norm: [linf, l2]
epsilon:
  linf: [0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2]
  l2: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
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
