"""The `model` and `method` of results.csv: the `name` if given, else the kind and what tells two of it apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from advcli.spec.model import FileSpec, LogisticSpec, MlpSpec, ModelSpec
from advcli.spec.schema import ATTACK_KINDS, AttackSpec, Spec


def model_names(spec: Spec) -> tuple[str, ...]:
    """In the order of `spec.model`: `logistic`, `logistic-C0.1`, `mlp-256-128`, `mlp-64-tanh`, `prod`, `v2-prod`."""
    names = _told_apart(spec.model, _model_name, {"C": "C", "activation": ""})
    files = {at: each.path for at, each in enumerate(spec.model) if isinstance(each, FileSpec) and not each.name}
    taken = {name.casefold() for at, name in enumerate(names) if at not in files}
    for at, name in _file_names(files, taken).items():
        names[at] = name
    return tuple(names)


def attack_names(spec: Spec) -> tuple[str, ...]:
    """In the order of `spec.attack`: `fgsm`, `bim:least_likely`, `pgd-steps10`."""
    return tuple(_told_apart(spec.attack, _attack_name, {key: key for key in ("steps", "step_size", "restarts")}))


def transfer_name(spec: Spec) -> str | None:
    """The attack that `transfer` names: one of the spec's by its name, or the only one of that kind, or else a kind."""
    names, wanted = attack_names(spec), (spec.transfer or "").casefold()
    named = [name for name in names if name.casefold() == wanted]
    of_kind = [name for name, each in zip(names, spec.attack, strict=True) if _attack_name(each) == wanted]
    if named or len(of_kind) == 1:
        return (named or of_kind)[0]
    return wanted if wanted in ATTACK_KINDS and not of_kind else None


def _model_name(model: ModelSpec) -> str:
    if isinstance(model, MlpSpec):
        return "-".join(["mlp", *map(str, model.hidden)])
    return "logistic" if isinstance(model, LogisticSpec) else ""


def _attack_name(attack: AttackSpec) -> str:
    return attack.kind if attack.target is None else f"{attack.kind}:{attack.target}"


def _told_apart[Entry: (ModelSpec, AttackSpec)](
    entries: Sequence[Entry], plain: Callable[[Entry], str], prefixes: dict[str, str]
) -> list[str]:
    seen = defaultdict(set)
    for entry in entries:
        if not entry.name:
            for key in prefixes:
                seen[plain(entry), key].add(getattr(entry, key, None))

    names = []
    for entry in entries:
        parts = [plain(entry)]
        for key, prefix in prefixes.items():
            if len(seen[parts[0], key]) > 1:
                parts.append(prefix + str(getattr(entry, key)).removesuffix(".0"))
        names.append(entry.name or "-".join(parts))
    return names


def _file_names(paths: dict[int, Path], taken: set[str]) -> dict[int, str]:
    """Each file's stem, or else the shortest name of its own, made with its ending or its folders."""
    names = {at: path.stem for at, path in paths.items()}
    unsettled = dict(paths)
    for folders in range(max((len(path.parts) for path in paths.values()), default=0)):
        for ending in (False, True):
            tried = {
                at: "-".join([*path.parts[1:][-1 - folders : -1], path.name if ending else path.stem])
                for at, path in unsettled.items()
            }
            counts = Counter(name.casefold() for name in tried.values())
            for at, name in tried.items():
                if counts[name.casefold()] == 1 and name.casefold() not in taken:
                    names[at] = name
                    taken.add(name.casefold())
                    del unsettled[at]
    return names
