# Goodfellow, Shlens and Szegedy (2015), section 6: training on FGSM with α = 0.5 cut their maxout network's FGSM
# error at ε = 0.25 from 89.4% to 17.9%. How much of that gain survives a stronger attack?
dataset: mnist
model: {kind: mlp, hidden: [256, 256]}
epsilon: {stop: 0.25, num: 6}
alpha: [1.0, 0.5]
train: {epsilon: 0.25, attack: fgsm}
certify: none
