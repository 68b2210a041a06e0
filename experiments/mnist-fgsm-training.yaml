# Goodfellow, Shlens and Szegedy (2015), section 6: how much of the gain from training on FGSM survives a stronger attack?
# It downloads MNIST once.
#   advcli run experiments/mnist-fgsm-training.yaml
dataset: mnist
model: {kind: mlp, hidden: [256, 256]}
epsilon: {stop: 0.25, num: 6}
alpha: [1.0, 0.5]
train: {epsilon: 0.25, attack: fgsm}
certify: none
