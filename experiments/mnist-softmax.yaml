# Goodfellow, Shlens and Szegedy (2015), section 4: softmax regression has 99.9% error at ε = 0.25.
dataset: mnist
model: logistic
epsilon: {stop: 0.25, num: 11}
