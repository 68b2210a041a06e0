# Goodfellow, Shlens and Szegedy (2015), figure 2: does FGSM defeat logistic regression on 3 against 7?
# It downloads MNIST once.
#   advcli run experiments/mnist-3v7.yaml
dataset: {name: mnist, classes: [3, 7]}
model: logistic
epsilon: {stop: 0.25, num: 11}
