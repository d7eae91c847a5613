import subprocess
import sys

import pytest

import gbp_dist as gd
from gbp_dist import resources
from gbp_dist.errors import InputError
from gbp_dist.outputs import without_secrets


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3://key:se/cret@bucket/a.zarr", "s3://bucket/a.zarr"),
        ("read https://host/a.csv?X-Amz-Signature=abc now", "read https://host/a.csv now"),
        ('Invalid bucket name "me:secret@bucket"', 'Invalid bucket name "bucket"'),
        ("ftp://me@lab.org:pa@ss@host/x", "ftp://host/x"),
        ("s3://bucket/me@lab/a.zarr", "s3://bucket/me@lab/a.zarr"),
    ],
)
def test_secrets_are_cut_from_urls(text, expected):
    assert without_secrets(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("8GB", 8e9), ("1.5 GiB", 1.5 * 2**30), ("500m", 5e8), (7, 7)]
)
def test_sizes(text, expected):
    assert resources.memory_budget(text) == expected


def test_a_size_that_lacks_its_unit_is_refused():
    with pytest.raises(InputError, match="such as 8GB"):
        resources.memory_budget("300")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/memory.max": "1000000", "job/step/memory.max": "max", "job/cpu.max": "50 100"},
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": "1000000",
                "cpu/job/cpu.cfs_quota_us": "100",
                "cpu/job/cpu.cfs_period_us": "100",
                "cpu/cpu.cfs_quota_us": "-1",
            },
        ),
    ],
)
def test_the_cgroup_limits_the_defaults(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(resources, "_CGROUP", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    assert (resources.worker_count(), resources.memory_budget()) == (1, 1_000_000)


@pytest.mark.parametrize(
    ("grant", "cores", "mebibytes"),
    [
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "MEM_PER_NODE": 300}, 4, 300),
        ({"CPUS_ON_NODE": 3, "MEM_PER_CPU": 100}, 3, 300),
        ({"CPUS_ON_NODE": 128, "MEM_PER_NODE": 0}, 64, None),
    ],
)
def test_slurms_grant_limits_the_defaults(tmp_path, monkeypatch, grant, cores, mebibytes):
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "none")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    whole = resources.memory_budget()
    for name, value in grant.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert resources.worker_count() == cores
    assert resources.memory_budget() == (mebibytes * 2**20 if mebibytes else whole)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from gbp_dist.cli.main import cli; cli(['--help'], standalone_mode=False)", {"numpy", "polars"}),
        ("import gbp_dist.judging.benchmarking.tasks", {"polars", "pandas", "zarr", "matplotlib"}),
    ],
    ids=["help", "a benchmark's worker"],
)
def test_heavy_imports_stay_off_paths_that_do_not_need_them(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).splitlines()[-1].split())
    assert "gbp_dist" in loaded and not loaded & unwanted


def test_what_calls_give_back_has_a_public_type(halves):
    result = gd.predict(halves.train, method="oip")
    assert isinstance(halves, gd.Split)
    assert isinstance(gd.evaluate(result, halves.test), gd.Evaluation)
    assert isinstance(gd.inspect(result), gd.Inspection)
    assert isinstance(gd.predict(halves.train, method="oip", dry_run=True), gd.Estimate)
