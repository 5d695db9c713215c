"""cgroup limits, read from mock /proc and /sys trees."""

import pytest

from hogwild_w2v.system import cgroups, host

CGROUP_V2_MOUNTS = "30 20 0:26 {root} {directory} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
CGROUP_V1_MOUNTS = (
    "31 20 0:27 {root} {directory}/memory rw - cgroup cgroup rw,memory\n"
    "32 20 0:28 {root} {directory}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
)
SLURM = {
    "slurm/memory.max": 9000,
    "slurm/job/memory.max": 1000,
    "slurm/job/memory.current": 900,
    "slurm/job/memory.stat": "anon 300\nfile 600\nshmem 100\nactive_file 200\ninactive_file 300",
    "slurm/job/cpu.max": "250000 100000",
    "slurm/job/step/memory.max": "max",
    "slurm/job/step/cpu.max": "max 100000",
    "slurm/cpu.max": "",
    "other/memory.max": 1,
}
DOCKER = {
    "memory/memory.limit_in_bytes": 1000,
    "memory/memory.usage_in_bytes": 900,
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500",
    "cpu/cpu.cfs_quota_us": 250000,
    "cpu/cpu.cfs_period_us": 100000,
}
SYSTEMD = {name.replace("/", "/job/"): value for name, value in DOCKER.items()} | {
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
}
MEMORY_HIGH = SLURM | {"slurm/job/memory.max": "max", "slurm/job/memory.high": 1000}
MEMORY_HIGH_ABOVE_MAX = SLURM | {"slurm/job/memory.high": 2000, "slurm/job/step/memory.high": "max"}
UNMOUNTED_ANCESTOR = DOCKER | {
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/memory.stat": "hierarchical_memory_limit 1000\ntotal_inactive_file 500",
}


@pytest.mark.parametrize(
    "memberships, mounts, root, files",
    [
        ("0::/slurm/job/step", CGROUP_V2_MOUNTS, "/", SLURM),
        ("0::/slurm/job/step", CGROUP_V2_MOUNTS, "/", MEMORY_HIGH),
        ("0::/slurm/job/step", CGROUP_V2_MOUNTS, "/", MEMORY_HIGH_ABOVE_MAX),
        ("4:memory:/ecs/task/a\n2:cpu,cpuacct:/ecs/task/a", CGROUP_V1_MOUNTS, "/ecs/task/a", UNMOUNTED_ANCESTOR),
        ("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a", CGROUP_V1_MOUNTS, "/docker/a", DOCKER),
        ("4:memory:/job\n3:cpuset:/\n2:cpu,cpuacct:/job\n0::/", CGROUP_V1_MOUNTS + CGROUP_V2_MOUNTS, "/", SYSTEMD),
    ],
)
def test_available_resources_are_the_lowest_limit_minus_usage(tmp_path, monkeypatch, memberships, mounts, root, files):
    for name, content in (
        files | {"cgroup": memberships, "mountinfo": mounts.format(root=root, directory=tmp_path)}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "PROC_SELF_DIRECTORY", tmp_path)
    monkeypatch.setattr(host.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (host.get_available_memory(), host.get_available_cpu_count()) == (600, 3)


def test_a_system_without_control_groups_has_no_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "PROC_SELF_DIRECTORY", tmp_path)
    assert [*cgroups.read_memory_limits(), *cgroups.read_cpu_limits()] == []
