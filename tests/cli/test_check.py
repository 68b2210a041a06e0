"""`advcli check` refuses a spec with exit 2, before any work."""

import pytest
from command import command, in_own_folder, write_spec  # noqa: F401


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"expect": None}, "`expect` is empty"),
        ({"model": "logistic"}, "`train.epochs` has no effect"),
    ],
)
def test_a_spec_that_cannot_run_as_written(keys, words):
    assert words in command("check", write_spec(**keys), code=2)[1]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"train": {"class_weight": {"rose": 2}}}, "there is no class `rose`"),
        ({"model": {"kind": "mlp", "threshold": 0.3}}, "`threshold` is for two classes"),
    ],
)
def test_a_spec_that_does_not_fit_a_built_in_set(keys, words):
    assert words in command("check", write_spec(dataset="iris", **keys), code=2)[1]
