"""The keys of `model`."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from advcli.spec import limits
from advcli.spec.forms import Form, Section, Word, any_of, choose, key, many, refusal, wrong
from advcli.spec.scalars import WHOLE, File, Flag, Name, Number, Positive, Share, Text, read_path
from advcli.spec.tree import Node

Width = Annotated[int, Field(ge=1, le=limits.WIDTH), WHOLE]
Widths = Annotated[tuple[Width, ...], many(most=limits.LAYERS, repeats=True)]
ONNX_ENDINGS = (".onnx", ".onnx.gz")
TrainableActivation = Literal["relu", "leaky_relu", "gelu", "tanh", "sigmoid"]


class FalsePositivesSpec(Section):
    class_: Text = key(..., "The class that the model is to detect.", alias="class")
    false_positives: Share = key(..., "The share of the other class's training rows that may be predicted as it.")


def _inside(probability: float, node: Node) -> float:
    if probability in (0, 1):
        raise wrong(node, "a probability above 0 and below 1")
    return probability


def _threshold(node: Node) -> Any:
    return FalsePositivesSpec.model_validate(node) if isinstance(node.value, dict) else node


Threshold = Annotated[Annotated[Share, Form(finish=_inside)] | FalsePositivesSpec, Form(_threshold)]
THRESHOLD = "For two classes: the probability of the second above which it is predicted, or a false-positive rate."


class LogisticSpec(Section):
    kind: Word[Literal["logistic"]] = key("logistic", "Logistic regression.")
    name: Name | None = key(None, "The model's name in the results.")
    C: Positive = key(1.0, "The inverse of the L2 penalty's weight, as in scikit-learn.")
    threshold: Threshold | None = key(None, THRESHOLD)


class MlpSpec(Section):
    kind: Word[Literal["mlp"]] = key("mlp", "A multilayer perceptron.")
    name: Name | None = key(None, "The model's name in the results.")
    hidden: Widths = key((64,), "The width of each hidden layer.")
    activation: Word[TrainableActivation] = key("relu", "The hidden layers' activation.")
    threshold: Threshold | None = key(None, THRESHOLD)

    def checked(self, node: Node) -> Self:
        weights = sum(left * right for left, right in pairwise(self.hidden))
        if weights > limits.WEIGHTS:
            raise refusal(node.at("hidden"), f"makes {weights:,} weights", f"the limit is {limits.WEIGHTS:,}")
        return self


class NormalizeSpec(Section):
    mean: Annotated[tuple[Number, ...], many(repeats=True)] = key((0.0,), "One, or one for each column or channel.")
    std: Annotated[tuple[Positive, ...], many(repeats=True)] = key((1.0,), "One, or one for each column or channel.")


class FileSpec(Section):
    path: File = key(..., "A saved model: .onnx, .skops, .npz, or a pickle with --trust-pickle.")
    name: Name | None = key(None, "The model's name in the results.")
    classes: Annotated[tuple[Text, ...], many(least=2, repeats=True)] | None = key(None, "Each output's class.")
    normalize: NormalizeSpec | None = key(None, "What your code does to a row for the model: (x − mean) / std.")
    output: Text | None = key(None, "The name of the ONNX output that holds the scores.")
    lowest_wins: Flag | None = key(None, "Whether an ONNX model predicts the class with the lowest score.")
    threshold: Threshold | None = key(None, THRESHOLD)

    def checked(self, node: Node) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise refusal(node.at("classes"), "repeats a class", "name each output's class once, in order")
        for name in ("output", "lowest_wins"):
            if getattr(self, name) and not self.path.name.lower().endswith(ONNX_ENDINGS):
                raise refusal(node.at(name), "is only for an ONNX model", "leave it out")
        return self


ModelSpec = LogisticSpec | MlpSpec | FileSpec
MODELS: dict[str, type[ModelSpec]] = {"logistic": LogisticSpec, "mlp": MlpSpec}


def _model(node: Node) -> ModelSpec:
    if not isinstance(node.value, dict):
        return MODELS[node.word]() if node.word in MODELS else FileSpec(path=read_path(node, list(MODELS)))
    if bool(node.get("kind")) == bool(node.get("path")):
        tip = "write `{kind: logistic}`, `{kind: mlp, hidden: [64]}` or `{path: model.onnx}`"
        raise refusal(node, "needs exactly one of `kind` and `path`", tip)
    section = MODELS[choose(node.at("kind"), list(MODELS))] if node.get("kind") else FileSpec
    return section.model_validate(node)


def _model_schema(schema: dict[str, Any]) -> dict[str, Any]:
    mapping = schema | {"oneOf": [{"required": ["kind"]}, {"required": ["path"]}]}
    return any_of({"enum": list(MODELS)}, {"type": "string"}, mapping)


ModelEntry = Annotated[ModelSpec, Form(_model, _model_schema)]
