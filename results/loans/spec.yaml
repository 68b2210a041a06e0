name: loans
dataset: {path: ../../experiments/loans/applicants.csv, test: ../../experiments/loans/holdout.csv, label: outcome, split_seed: 0}
model:
- {path: ../../experiments/loans/model.skops, name: scorecard}
- {kind: logistic, C: 1.0}
norm: [l0]
epsilon:
  l0: [0.0, 1.0, 2.0, 3.0]
alpha: [0.5]
train:
  epsilon:
    l0: [1.0]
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
  from: [bad]
  only: [purpose, savings, income, amount, months_*]
  bounds:
    months_*: [0.0, .inf]
  reach: {income: 10%, amount: 10%, months_*: 24.0}
  categories:
    savings:
      order: [none, little, some, rich]
  increase_only: [savings, income]
  integer: [income, amount, months_*]
seed: [0]
expect:
- {epsilon: 1.0, min: 0.5, model: logistic, method: certified, class: bad}
- {epsilon: 0.0, min: 0.85, method: worst, class: good}
