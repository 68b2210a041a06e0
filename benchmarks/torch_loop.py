"""Adversarial training as people write it in torch."""

from itertools import pairwise

import torch
from torch.nn.functional import cross_entropy


def pgd(model, x, y, epsilon, steps=10):
    low, high = (x - epsilon).clamp(min=0), (x + epsilon).clamp(max=1)
    moved = (x + torch.empty_like(x).uniform_(-epsilon, epsilon)).clamp(low, high)
    for _ in range(steps):
        (gradient,) = torch.autograd.grad(cross_entropy(model(moved.requires_grad_()), y), moved)
        moved = (moved.detach() + 2.5 * epsilon / steps * gradient.sign()).clamp(low, high)
    return moved


def fit(x, y, hidden, alpha, epsilon, epochs, batch, peak):
    """With a `peak`, the learning rate follows advcli's schedule. Without, it is Adam's default."""
    torch.manual_seed(0)
    widths = [x.shape[1], *hidden, int(y.max()) + 1]
    modules = [each for pair in pairwise(widths) for each in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    model, updates = torch.nn.Sequential(*modules[:-1]), epochs * -(-len(x) // batch)
    optimiser = torch.optim.Adam(model.parameters(), peak or 0.001)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.05 * updates), 1, (updates - step) / (0.6 * updates)) if peak else 1
    )
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch):
            loss = alpha * cross_entropy(model(x[rows]), y[rows])
            if alpha < 1:
                loss = loss + (1 - alpha) * cross_entropy(model(pgd(model, x[rows], y[rows], epsilon)), y[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return model.eval()
