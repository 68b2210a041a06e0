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
