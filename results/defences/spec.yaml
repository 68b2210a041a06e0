name: defences
dataset: {name: fashion_mnist, split_seed: 0}
model:
- kind: mlp
  hidden: [256, 128]
  activation: relu
norm: [linf]
epsilon:
  linf: [0.0, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15]
alpha: [1.0, 0.5]
train:
  epsilon:
    linf: [0.1]
  norm: auto
  attack: [auto, pgd, fgsm, trades, interval]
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
