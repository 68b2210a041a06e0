# Goodfellow, Shlens and Szegedy (2015), figure 2: 1.6% error when clean, and 99% at ε = 0.25.
dataset: {name: mnist, classes: [3, 7]}
model: logistic
epsilon: {stop: 0.25, num: 11}
