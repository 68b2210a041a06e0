"""The keys of `train`."""

from typing import Annotated, Literal

from pydantic import Field

from advcli.spec import limits
from advcli.spec.forms import Form, Many, OrAuto, Section, Word, key
from advcli.spec.scalars import WHOLE, Count, NotNegative, Positive, Steps
from advcli.spec.sweep import Budgets, ByNorm, NormWord

Epochs = Annotated[int, Field(ge=1, le=limits.EPOCHS), WHOLE]
TrainingAttack = Word[Literal["auto", "pgd", "fgsm", "trades", "interval"]]
ClassWeight = Word[Literal["balanced"]] | dict[str, Positive]
ADAM_SETTINGS = ("steps", "epochs", "batch_size", "learning_rate", "weight_decay")


class TrainSpec(Section):
    epsilon: ByNorm[Budgets] = key({}, "The ε to train against: one, a list, or either for each norm.")
    norm: OrAuto[NormWord] = key(None, "The norm to train against. Default: the norm being evaluated.")
    attack: Many[TrainingAttack] = key(("auto",), "The kind of adversarial training, or a list of kinds to compare.")
    steps: OrAuto[Steps] = key(None, "The training attack's steps. Default: `auto`.")
    epochs: OrAuto[Epochs] = key(None, "Passes over the training rows. Default: `auto`, chosen from the data.")
    batch_size: OrAuto[Count] = key(None, "Rows for each update. Default: `auto`, chosen from the data.")
    learning_rate: OrAuto[Positive] = key(None, "The optimiser's step. Default: `auto`, chosen from the model.")
    weight_decay: OrAuto[NotNegative] = key(None, "The L2 penalty's weight. Default: `auto`, chosen from the data.")
    class_weight: Annotated[ClassWeight, Form(read_key=lambda node: node.text)] | None = key(
        None, "What a row of each class counts for in the loss: `balanced`, or a mapping from class to weight."
    )
