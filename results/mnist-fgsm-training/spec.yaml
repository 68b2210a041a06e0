name: mnist-fgsm-training
dataset: {name: mnist, split_seed: 0}
model:
- kind: mlp
  hidden: [256, 256]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.05, 0.1, 0.15, 0.2, 0.25]
alpha: [1.0, 0.5]
train:
  epsilon:
    linf: [0.25]
  norm: auto
  attack: fgsm
  steps: auto
  epochs: auto
  batch_size: auto
  learning_rate: auto
  weight_decay: auto
attack:
- {kind: fgsm}
- {kind: auto}
certify: {kind: none, effort: 1.0}
threat:
  units: raw
  bounds: [0.0, 1.0]
seed: [0]
