"""Branch and bound against Marabou, a complete verifier that shares no code with advcli: speed, then verdicts."""

import json
import os
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import advcli
from advcli.certify import STAGES
from advcli.robustness.problem import RobustnessProblem
from advcli.robustness.referee import Referee
from advcli.runner.inputs import load_inputs
from advcli.runner.options import Options
from advcli.runner.plan import load_plan
from benchmarks.common import SCRATCH, train

EPSILON = 0.14  # Where `bounds` leaves the band widest.
TIMEOUT = 60  # Seconds for a row, over all its rivals.
VANISHED = 1e-4  # Training leaves unused weights below this, and the others near 0.1.
PROVED, BROKEN, UNDECIDED = "proved", "broken", "undecided"
VERDICTS = {"unsat": PROVED, "sat": BROKEN, "TIMEOUT": UNDECIDED}


@dataclass(frozen=True)
class Subject:
    """A spec with one saved ReLU network under L∞, in which every column moves freely between its bounds."""

    spec: Path
    problem: RobustnessProblem

    @staticmethod
    def load(spec):
        inputs = load_inputs(load_plan(spec, []), Options())
        (model,), (encoded,) = inputs.loaded.values(), inputs.encoded.values()
        network, threat = model.network, encoded.threats["linf"]
        rules = threat.rules
        free = len(threat.movable) == network.inputs and (rules.rises & rules.falls).all() and not rules.step.any()
        if not free or {layer.activation for layer in network.layers[:-1]} != {"relu"} or network.layers[-1].activation:
            raise SystemExit(f"{spec}: this row needs a ReLU network, and no column rule but bounds")
        return Subject(spec, RobustnessProblem(network, threat, encoded.test.x, encoded.test.y, np.array([0, EPSILON])))

    def limits(self, epsilon, attack, certify):
        """Each row's `certified_to` and `broken_at`."""
        overrides = ["norm=linf", f"epsilon={epsilon}", f"attack={attack}", f"certify={certify}"]
        rows = advcli.run(self.spec, overrides=overrides, out=SCRATCH / f"marabou-{self.spec.stem}", cache=False).rows
        certified_to = [-np.inf if row["certified_to"] is None else row["certified_to"] for row in rows]
        broken_at = [np.inf if row["broken_at"] is None else row["broken_at"] for row in rows]
        return np.array(certified_to), np.array(broken_at)


def hardened_on_digits(hidden, attack):
    """Trains with this `train.attack`, and gives a spec that loads the network."""
    name = "digits-" + "-".join(map(str, hidden))
    model = {"kind": "mlp", "hidden": hidden}
    hardening = {"alpha": 0.5, "train": {"epsilon": 0.1, "attack": attack}}
    folder, _ = train(name, {"dataset": "digits", "model": model, **hardening})
    (file,) = (folder / "models").iterdir()
    spec = SCRATCH / f"{name}.yaml"
    spec.write_text(json.dumps({"dataset": {"name": "digits", "test": 0.25}, "model": str(file), "epsilon": EPSILON}))
    return spec


def _without_vanished_weights(network):
    """Given tiny weights, Marabou 2.0 can "prove" rows that have a counterexample."""
    layers = [replace(layer, weight=layer.weight * (np.abs(layer.weight) > VANISHED)) for layer in network.layers]
    for depth in range(len(layers) - 1):
        layer, above = layers[depth : depth + 2]
        kept = np.maximum(np.abs(layer.weight).max(axis=0), np.abs(above.weight).max(axis=1)) > VANISHED
        layers[depth] = replace(layer, weight=layer.weight[:, kept], bias=layer.bias[kept])
        layers[depth + 1] = replace(above, weight=above.weight[kept])
    return replace(network, layers=tuple(layers))


def _question(problem, row, epsilon):
    """The row's box, and its rivals with the closest first."""
    rules, x, label = problem.threat.rules, problem.x[row].astype(np.float64), int(problem.labels[row])
    low, high = np.maximum(x - epsilon * rules.unit, rules.low), np.minimum(x + epsilon * rules.unit, rules.high)
    rivals = [rival for rival in np.argsort(-problem.clean_scores[row]).tolist() if rival != label]
    return {"low": low.tolist(), "high": high.tolist(), "label": label, "rivals": rivals}


def ask_marabou(problem, pairs):
    """For each pair of a row and an ε: the verdicts, and the CPU seconds of solving."""
    network = _without_vanished_weights(problem.network)
    layers = [(layer.weight.tolist(), layer.bias.tolist()) for layer in network.layers]
    rows = [_question(problem, *pair) for pair in pairs]
    questions, answers = SCRATCH / "marabou-questions.json", SCRATCH / "marabou-answers.json"
    questions.write_text(json.dumps({"layers": layers, "timeout": TIMEOUT, "rows": rows}))
    script = Path(__file__).with_name("marabou_queries.py")
    subprocess.run([os.environ["MARABOU_PYTHON"], script, questions, answers], check=True)
    outcomes, seconds = zip(*json.loads(answers.read_text()), strict=True)
    return [VERDICTS[outcome] for outcome in outcomes], seconds


def search(problem, rows):
    """The verdicts of the default search at EPSILON, and its CPU seconds, on one thread."""
    stage = STAGES["search"]
    work = stage.work(problem.network, len(rows), len(problem.x))
    with threadpool_limits(1), np.errstate(all="ignore"):  # As in a task.
        start = time.process_time()
        referee = Referee(problem.take(rows))
        certified_to = stage.run(referee, np.zeros(len(rows)), work)
        seconds = time.process_time() - start
    verdicts = np.select([certified_to >= EPSILON, referee.broken_at <= EPSILON], [PROVED, BROKEN], UNDECIDED)
    return verdicts.tolist(), seconds


def _tally(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())


def _require_agreement(pairs, ours, theirs):
    clashes = [each for each in zip(pairs, ours, theirs, strict=True) if {each[1], each[2]} == {PROVED, BROKEN}]
    for (row, epsilon), our_verdict, their_verdict in clashes:
        print(f"  row {row} at ε = {epsilon}: {our_verdict} by advcli, {their_verdict} by Marabou")
    if clashes:
        raise SystemExit(f"advcli and Marabou disagree on {len(clashes)} of {len(pairs)} verdicts")


def race(sample_size=15):
    """MARABOU_SPEC in the environment names a spec to use in place of a hardened network of 64 units."""
    subject = Subject.load(Path(os.environ.get("MARABOU_SPEC") or hardened_on_digits([64], "pgd")))
    certified_to, broken_at = subject.limits(EPSILON, "auto", "bounds")
    rows = np.flatnonzero((certified_to < EPSILON) & (broken_at > EPSILON))
    verdicts, seconds = search(subject.problem, rows)
    on_all = seconds / len(rows)
    print(f"  advcli, the {len(rows)} rows open at ε = {EPSILON}: {on_all:.4f} s of CPU a row ({_tally(verdicts)})")

    sample = np.random.default_rng(0).permutation(rows)[:sample_size]
    ours, seconds = search(subject.problem, sample)
    on_sample = seconds / len(sample)
    print(f"  advcli, {len(sample)} of them alone: {on_sample:.4f} s of CPU a row ({_tally(ours)})", flush=True)
    pairs = [(row, EPSILON) for row in sample]
    theirs, times = ask_marabou(subject.problem, pairs)
    mean, median = np.mean(times), np.median(times)
    print(f"  Marabou, the same {len(sample)}: {mean:.2f} s of CPU a row, median {median:.2f} ({_tally(theirs)})")
    print(f"  That is {mean / on_sample:.0f}× advcli's time on those rows, and {mean / on_all:.0f}× its time on all.")
    print(f"  Marabou is stopped after {TIMEOUT} s on a row, which is then undecided and counts only the time it had.")
    _require_agreement(pairs, ours, theirs)

    # Quick proofs count only if Marabou refuses them to rows that an attack has broken.
    controls = [(row, EPSILON) for row in np.flatnonzero(broken_at == EPSILON)[:sample_size]]
    answers, _ = ask_marabou(subject.problem, controls)
    print(f"  Marabou, {len(controls)} rows that the attack broke: {_tally(answers)}")
    _require_agreement(controls, [BROKEN] * len(controls), answers)


def cross_check(count=300):
    """Each verdict is at a row's limit on a fine grid, where a faulty bound would show first.

    The only attack is `fgsm`, so that the search has rows to break.
    """
    subject = Subject.load(hardened_on_digits([12, 8], "auto"))
    grid = "{stop: 0.25, num: 51}"
    proved_before, broken_before = subject.limits(grid, "fgsm", "bounds")
    certified_to, broken_at = subject.limits(grid, "fgsm", "auto")
    rng, pairs, ours = np.random.default_rng(0), [], []
    for verdict, limits, before, most in (
        (BROKEN, broken_at, broken_before, count // 3),
        (PROVED, certified_to, proved_before, count),
    ):
        rows = rng.permutation(np.flatnonzero(limits != before))[: most - len(pairs)]
        pairs += [(row, limits[row]) for row in rows]
        ours += [verdict] * len(rows)
    theirs, times = ask_marabou(subject.problem, pairs)
    print(f"  {len(pairs)} verdicts of the search on {subject.spec.stem}: {_tally(ours)}")
    print(f"  Marabou, in {np.mean(times):.2f} s of CPU each: {_tally(theirs)}")
    _require_agreement(pairs, ours, theirs)
    print(f"  They agree on all {len(pairs) - theirs.count(UNDECIDED)} that Marabou decided.")


def marabou():
    if "MARABOU_PYTHON" not in os.environ:
        raise SystemExit("run `make bench-marabou`, which installs Marabou in a Python of its own")
    race()
    cross_check()
