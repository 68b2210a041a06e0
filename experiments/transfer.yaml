# Papernot, McDaniel and Goodfellow (2016): do the examples made on one model fool another, or its hardened twin?
#   advcli run experiments/transfer.yaml
dataset: digits
model: [logistic, mlp, {kind: mlp, hidden: [64, 32]}]
epsilon: {stop: 0.2, num: 11}
alpha: [1.0, 0.5]
train: {epsilon: 0.1}
attack: [pgd, auto]
certify: bounds
transfer: pgd
