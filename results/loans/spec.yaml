name: loans
dataset: {path: ../../experiments/loans/applicants.csv, test: all, label: outcome, split_seed: 0}
model:
- {path: ../../experiments/loans/model.skops, name: the pipeline}
norm: [linf]
epsilon:
  linf: [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0]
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
  units: {income: 1000.0, savings: 500.0, debt: 500.0, amount: 500.0, years_employed: 0.5}
  bounds:
    debt: [0.0, .inf]
    amount: [500.0, 40000.0]
  frozen: [age, late_payments]
  increase_only: [income, savings, years_employed]
  decrease_only: [debt]
  integer: [years_employed]
seed: [0]
expect:
- {epsilon: 1.0, min: 0.7, method: certified}
