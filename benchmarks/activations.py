"""`auto` on the activations and layouts that torch users export, which it was not tuned on."""

from itertools import product

import numpy as np
import torch
from torch import nn

import advcli
from benchmarks import peers
from benchmarks.common import SCRATCH, UNIT_BOX, curve, dataset, strength

ROWS, WIDTH = 300, 100
EPSILONS = {"linf": [0.05, 0.1, 0.15], "l2": [1.0, 1.5, 2.0]}
TRAINING_EPSILON = 0.1


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def two_layers(activation):
    return lambda: [activation(), nn.Linear(WIDTH, WIDTH), activation()]


def block(norm, activation):
    return Residual(norm(WIDTH), nn.Linear(WIDTH, WIDTH), activation(), nn.Linear(WIDTH, WIDTH))


KINDS = (nn.LeakyReLU, nn.ReLU6, nn.Hardtanh, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Softplus)
MIDDLES = {kind.__name__: two_layers(kind) for kind in KINDS} | {
    "PReLU": two_layers(lambda: nn.PReLU(WIDTH)),
    "residual": lambda: [block(nn.Identity, nn.ReLU), block(nn.Identity, nn.ReLU), nn.ReLU()],
    "LayerNorm": lambda: [block(nn.LayerNorm, nn.GELU), block(nn.LayerNorm, nn.GELU), nn.LayerNorm(WIDTH)],
}


def hardened(name):
    """Three epochs on MNIST, on clean rows and on one signed step from them. Also gives its ONNX file."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, WIDTH), *MIDDLES[name](), nn.Linear(WIDTH, 10))
    data, optimiser, loss = dataset("mnist"), torch.optim.Adam(model.parameters(), 0.002), nn.CrossEntropyLoss()
    x, y = peers.images(data.x_train, data.y_train.astype(np.int64))
    for batch in torch.cat([torch.randperm(len(x)) for _ in range(3)]).split(128):
        rows = x[batch].requires_grad_()
        (gradient,) = torch.autograd.grad(loss(model(rows), y[batch]), rows)
        moved = (rows + TRAINING_EPSILON * gradient.sign()).clamp(0, 1).detach()
        optimiser.zero_grad()
        loss(model(torch.cat([rows, moved])), y[batch].repeat(2)).backward()
        optimiser.step()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"{name}.onnx"
    torch.onnx.export(model.eval().requires_grad_(False), (x[:1],), path, dynamo=False)
    return model, path


def activations():
    data = dataset("mnist")
    rows, labels = data.x_test[:ROWS], data.y_test[:ROWS].astype(np.int64)
    for (name, (model, path)), (norm, epsilons) in product({n: hardened(n) for n in MIDDLES}.items(), EPSILONS.items()):
        left = peers.accuracies(model, peers.apgd(model, norm), *peers.images(rows, labels), epsilons, ROWS)
        keys = {"norm": norm, "epsilon": epsilons, "attack": "auto", "certify": "none", "save_examples": True}
        run = advcli.evaluate(path, rows, labels, **UNIT_BOX, **keys)
        examples = torch.tensor(np.array([each["x"] for each in run.examples])).float()
        unfooled = (model(examples).argmax(1).numpy() == labels[[each["row"] for each in run.examples]]).sum()
        print(
            f"  {name}, {norm}: APGD-CE + APGD-T leave {np.round(100 * left, 1)}. {strength(curve(run, 'auto'), left)} "
            f"torch is right on {unfooled} of {len(examples)} examples.",
            flush=True,
        )
