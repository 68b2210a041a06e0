# The README's second example: how many refused applicants could talk a credit model round, and with which lies?
#   pip install ".[skops]"
#   python experiments/loans/make.py
#   advcli run experiments/loans/lies.yaml
dataset: {path: holdout.csv, label: outcome, test: all}
model: {path: model.skops, name: scorecard}  # a fitted scikit-learn pipeline
norm: l0                                     # ε counts the columns that are changed
epsilon: [1, 2, 3]
threat:
  from: bad                                  # who lies,
  only: [purpose, savings, income, amount]   # about what,
  reach: {income: 10%, amount: 10%}          # and by how much
expect:
  - {epsilon: 1, class: bad, min: 35%}       # a gate for CI: exit with 1 if fewer are still refused
