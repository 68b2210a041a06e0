name: mnist-iterative
dataset: {name: mnist, limit: 2000, split_seed: 0}
model:
- kind: mlp
  hidden: [256, 128]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17, 0.18, 0.19,
    0.2]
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
- {kind: bim, steps: 40, step_size: auto}
- {kind: fgsm, target: least_likely}
- {kind: bim, steps: 40, step_size: auto, target: least_likely}
- {kind: auto}
certify: {kind: none, effort: 1.0}
distances: true
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0]
