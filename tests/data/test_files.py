import pytest

from advcli.data.files import memory_limit


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": "4096"}),
        ("0::/jobs/7/step", {"jobs/memory.max": "8192", "jobs/7/memory.max": "4096", "jobs/7/step/memory.max": "max"}),
        ("5:cpu,cpuacct:/a\n4:memory:/a/b", {"memory/a/b/memory.limit_in_bytes": "4096"}),
        ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_lowest_limit_of_the_control_groups_counts(tmp_path, groups, limits):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{n}": limits[n] for n in limits}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_limit(tmp_path) == 4096
    assert memory_limit(tmp_path / "elsewhere") > 1 << 20
