"""Training 784-256-128-10 on Fashion-MNIST. The peers get the same batch size."""

from functools import partial

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

import advcli
from advcli.models.npz import from_npz
from benchmarks.common import MODELS, SCRATCH, UNIT_BOX, dataset, report, save_torch, timed, train
from benchmarks.torch_loop import fit

EPOCHS, BATCH = 4, 256


def training():
    data, spec = dataset("fashion_mnist"), MODELS["plain"]
    peer = MLPClassifier((256, 128), batch_size=BATCH, max_iter=EPOCHS, random_state=0)
    theirs, _ = timed(lambda: peer.fit(data.x_train, data.y_train), 3)
    runs = [train(f"training-{jobs}", spec, cache=False, jobs=jobs) for jobs in (None, None, None, 1)]
    files = {(folder / "models/net.npz").read_bytes() for folder, _ in runs}
    ours = (from_npz(min(files)).network.scores(data.x_test).argmax(axis=1) == data.y_test).mean()
    remark = f"Accuracy {ours:.3f} against {peer.score(data.x_test, data.y_test):.3f}."
    remark += f" The same bytes each time, and on one core: {len(files) == 1}."
    report("an epoch", min(times["train"] for _, times in runs) / EPOCHS, theirs / EPOCHS, "MLPClassifier", remark)
    several = min(train("training", spec | {"seed": [0, 1, 2, 3]}, cache=False)[1]["train"] for _ in range(2))
    report("an epoch of each of four models", several / 4 / EPOCHS, theirs / EPOCHS, "MLPClassifier")


def hardening():
    data = dataset("fashion_mnist")
    folder, times = train("hardening", MODELS["hardened"], cache=False)
    path, x, y = next((folder / "models").iterdir()), torch.tensor(data.x_train), torch.tensor(data.y_train).long()

    def accuracy(file):
        labels, keys = np.array(data.classes)[data.y_test], {"attack": ["pgd", "auto"], "certify": "none"}
        run = advcli.evaluate(file, data.x_test, labels, epsilon=0.1, **UNIT_BOX, **keys)
        return f"{run.accuracy(0):.3f} clean, {run.accuracy(0.1, 'pgd'):.3f} under pgd, {run.accuracy(0.1):.3f} worst"

    print(f"  ours at ε = 0.1: {accuracy(path)}")
    for name, peak in (("Adam's defaults", None), ("our learning rates", 0.12 / 28)):
        theirs, module = timed(partial(fit, x, y, [256, 128], 0.5, 0.1, EPOCHS, BATCH, peak))
        save_torch(module, data.classes, SCRATCH / "torch.npz")
        report(f"{EPOCHS} epochs", times["train"], theirs, f"torch, PGD-10, {name}", accuracy(SCRATCH / "torch.npz"))
