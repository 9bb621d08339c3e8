import pytest

from devtools import cgroups
from devtools.shell import DevError


def v2_tree(root, passed_down):
    (root / "cgroup.controllers").touch()
    for place, controllers in passed_down.items():
        (root / place).mkdir(exist_ok=True)
        (root / place / "cgroup.subtree_control").write_text(controllers)


def test_v1_cgroups_go_below_the_callers_also_where_controllers_share_a_hierarchy(tmp_path):
    membership = "5:rdma:/\n4:memory:/jobs/7\n3:cpu,cpuacct:/\n1:name=systemd:/a:b.scope\n0::/\n"
    chosen = [str(path.relative_to(tmp_path)) for path in cgroups.choose("dev", membership, tmp_path)]
    assert chosen == ["memory/jobs/7/dev", "cpu,cpuacct/dev", "systemd/a:b.scope/dev"]


def test_the_v2_cgroup_goes_below_the_nearest_one_that_passes_the_controllers_down(tmp_path):
    everything = "cpuset cpu io memory pids\n"
    v2_tree(tmp_path, {".": everything, "a": everything, "a/b": "memory pids\n", "a/b/shell": ""})
    assert cgroups.choose("dev", "0::/a/b/shell\n", tmp_path) == [tmp_path / "a/dev"]


def test_missing_v2_controllers_are_reported_and_not_switched_on(tmp_path):
    v2_tree(tmp_path, {".": "memory pids\n"})
    with pytest.raises(DevError, match=r"\+cpu \+cpuset \+memory \+pids"):
        cgroups.choose("dev", "0::/\n", tmp_path)
    assert (tmp_path / "cgroup.subtree_control").read_text() == "memory pids\n"
