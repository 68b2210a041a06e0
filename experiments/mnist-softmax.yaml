# Goodfellow, Shlens and Szegedy (2015), section 4: does FGSM defeat softmax regression?
# It downloads MNIST once.
#   advcli run experiments/mnist-softmax.yaml
dataset: mnist
model: logistic
epsilon: {stop: 0.25, num: 11}
