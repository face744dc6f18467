import psutil
import pytest

from paddlemem.system.limit import Limit, LimitReader
from tests.support import MIB

V2_MOUNT = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"


def v1_mount(root, controller="memory"):
    return f"40 30 0:35 {root} /sys/fs/cgroup/{controller} rw master:9 - cgroup cgroup rw,{controller}\n"


@pytest.fixture
def read(tmp_path):
    def read(membership, mounts, files, override=None):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in {"proc/self/cgroup": membership, "proc/self/mountinfo": mounts, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return LimitReader(override, tmp_path).read(tree_bytes=10 * MIB)

    return read


def test_v2_does_not_count_cached_files_as_used(read):
    stat = f"anon 1\ninactive_file {30 * MIB}\nactive_file {10 * MIB}"
    files = {"memory.max": 200 * MIB, "memory.current": 150 * MIB, "memory.stat": stat}
    assert read("0::/", V2_MOUNT, files) == Limit("cgroup", 200 * MIB, 90 * MIB)


def test_v2_takes_the_level_with_the_least_free_memory(read):
    files = {
        "pod/box/task/memory.max": "max",
        "pod/box/memory.max": 100 * MIB,
        "pod/box/memory.current": 20 * MIB,
        "pod/memory.max": 300 * MIB,
        "pod/memory.current": 290 * MIB,
    }
    assert read("0::/pod/box/task", V2_MOUNT, files) == Limit("cgroup", 300 * MIB, 10 * MIB)


@pytest.mark.parametrize(
    ("mount_root", "folder"), [("/docker/abc", "memory"), ("/", "memory/docker/abc"), ("/", "memory")]
)
def test_v1_in_a_container_and_on_the_host(read, mount_root, folder):
    files = {
        f"{folder}/memory.limit_in_bytes": 256 * MIB,
        f"{folder}/memory.usage_in_bytes": 100 * MIB,
        f"{folder}/memory.stat": f"inactive_file 1\ntotal_inactive_file {44 * MIB}",
    }
    mounts = v1_mount(mount_root, "cpu") + v1_mount(mount_root) + V2_MOUNT.replace("cgroup rw,n", "cgroup/unified rw,n")
    found = read("5:cpu:/other\n4:memory:/docker/abc\n0::/", mounts, files)
    assert found == Limit("cgroup", 256 * MIB, 200 * MIB)


def test_v1_sees_the_limit_of_a_hidden_parent(read):
    files = {
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "memory/memory.stat": f"hierarchical_memory_limit {64 * MIB}",
    }
    assert read("4:memory:/", v1_mount("/"), files) == Limit("cgroup", 64 * MIB, 54 * MIB)


@pytest.mark.parametrize("text", ["max", 2**63 - 4096, "", "garbage"])
def test_without_a_limit_it_is_the_ram(read, text):
    found = read("0::/", V2_MOUNT, {"memory.max": text})
    assert (found.source, found.limit_bytes) == ("ram", psutil.virtual_memory().total)


def test_the_option_overrides_the_cgroup(read):
    assert read("0::/", V2_MOUNT, {"memory.max": 50 * MIB}, override=80 * MIB) == Limit("option", 80 * MIB, 70 * MIB)


def test_oom_kills_are_the_cgroups_own_or_else_the_machines(read, tmp_path):
    read("0::/", V2_MOUNT, {})
    assert LimitReader(None, tmp_path).oom_kills() is None
    (tmp_path / "proc/vmstat").write_text("pgfault 9\noom_kill 7\n")
    assert LimitReader(None, tmp_path).oom_kills() == 7
    read("0::/", V2_MOUNT, {"memory.events": "oom 5\noom_kill 2\noom_group_kill 0"})
    assert LimitReader(None, tmp_path).oom_kills() == 2
    read("4:memory:/", v1_mount("/"), {"memory/memory.oom_control": "oom_kill_disable 0\noom_kill 3"})
    assert LimitReader(None, tmp_path).oom_kills() == 3
