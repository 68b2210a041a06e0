# For ten classes, one FGSM step heads for a blend of the likely classes, which need not be the nearest.
#   advcli run experiments/one-step-10.yaml
dataset: digits
model: logistic
epsilon:
  linf: {stop: 0.2, num: 11}
  l2: {stop: 1.0, num: 11}
threat: {bounds: none}
