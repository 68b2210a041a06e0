# How many of the applicants that a credit model refuses could talk it round, and how much does training against their
# lies win back?
# The first two commands add an extra, and invent the applicants and their model.
#   pip install ".[skops]"
#   python experiments/loans/make.py
#   advcli run experiments/loans.yaml
dataset: {path: loans/applicants.csv, test: loans/holdout.csv, label: outcome}
model: [{path: loans/model.skops, name: scorecard}, logistic]
norm: l0
epsilon: [1, 2, 3]
alpha: 0.5
train: {epsilon: 1}
threat:
  from: bad
  only: [purpose, savings, income, amount, "months_*"]  # The lender checks the rest.
  reach: {income: 10%, amount: 10%, "months_*": 24}
  integer: [income, amount, "months_*"]
  bounds: {"months_*": [0, inf]}
  categories: {savings: {order: [none, little, some, rich]}}
  increase_only: [savings, income]
expect:
  - {epsilon: 1, class: bad, min: 50%, method: certified, model: logistic}
  - {epsilon: 0, class: good, min: 85%}  # Or refusing everyone would pass.
