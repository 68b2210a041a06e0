"""Training 784-256-128-10 on Fashion-MNIST. The peers get the same batch size."""

from functools import partial

import torch
from sklearn.neural_network import MLPClassifier

import advcli
from advcli.models.npz import from_npz
from benchmarks.common import MLP, MODELS, SCRATCH, dataset, report, save_torch, timed, timings, train
from benchmarks.torch_loop import fit

EPOCHS, BATCH = 4, 256
PAPERS = [("mnist", 0.1), ("mnist", 0.3), ("fashion_mnist", 0.1)]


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
    """The default adversarial training, against a torch loop of as many epochs."""
    data = dataset("fashion_mnist")
    x, y = torch.tensor(data.x_train), torch.tensor(data.y_train).long()
    theirs, module = timed(partial(fit, x, y, [256, 128], 0.5, 0.1, 12, BATCH, 0.12 / 28))
    peer = {"dataset": "fashion_mnist", "model": save_torch(module, data.classes, SCRATCH / "torch.npz")}
    print(f"  torch's own network: {_accuracies(advcli.run(peer | {'epsilon': 0.1}, out=SCRATCH / 'torch'), 0.1)}")
    for name, epsilon in PAPERS:
        run, seconds = _hardened(name, epsilon, MLP, {})
        report(f"{name} at {epsilon}", seconds, theirs, "torch, PGD-10", _accuracies(run, epsilon))


def wider():
    """What more units and more epochs reach."""
    for name, epsilon in PAPERS:
        run, seconds = _hardened(name, epsilon, MLP | {"hidden": [512, 256]}, {"epochs": 30})
        print(f"  {name} at {epsilon}: {seconds:.0f} s. {_accuracies(run, epsilon)}", flush=True)


def _hardened(name, epsilon, model, settings):
    spec = {"dataset": name, "model": model, "epsilon": epsilon, "alpha": 0.5, "attack": "auto"}
    run = advcli.run(spec | {"train": {"epsilon": epsilon, **settings}}, out=SCRATCH / "hardening", cache=False)
    return run, timings(run.folder)["train"]


def _accuracies(run, epsilon):
    clean, worst, certified = run.accuracy(0), run.accuracy(epsilon), run.accuracy(epsilon, "certified")
    return f"{clean:.2%} clean, {worst:.2%} worst, {certified:.2%} certified."
