# For two classes, is one FGSM step the optimal attack on logistic regression? Compare one-step-10.yaml.
#   advcli run experiments/one-step-2.yaml
dataset: {name: digits, classes: [3, 8]}
model: logistic
epsilon:
  linf: {stop: 0.3, num: 11}
  l2: {stop: 1.5, num: 11}
threat: {bounds: none}  # Under L2, clipping to [0, 1] would waste part of the step.
