"""The pass over a large screen: ``python -m benchmarks.measuring``.

The files go to ``GBP_DIST_SCRATCH``, where they are kept for the next run, or else to a temporary folder.
``full_size`` needs 15 GB there, and ``ranks`` twice that in ``TMPDIR``.
"""

import atexit
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import anndata
import fsspec
import h5py
import psutil
import zarr

import gbp_dist as gd
from benchmarks import harness
from benchmarks.cells import write_cells
from tests import hermetic
from tests.cluster.processes import addresses, free_ports, started, until
from tests.cluster.seaweed import fetches

FULL, TENTH, SMALL = (2_000_000, 8000, 10_000), (200_000, 8000, 1000), (20_000, 2000, 40)

LAYOUTS = ("csr.h5ad", "csr-gzip.h5ad", "csc.h5ad", "dense.h5ad", "dense-gzip.h5ad", "csr.zarr", "dense.zarr")


def _bare_read(place: Path | str, block_size: int = 0) -> None:
    """Every value, in order, by the format's own library."""
    with ExitStack() as stack:
        if str(place).endswith(".zarr"):
            x = zarr.open_group(place, mode="r")["X"]
        else:
            source = (
                place
                if isinstance(place, Path)
                else stack.enter_context(
                    fsspec.filesystem("s3").open(place, cache_type="blockcache", block_size=block_size)
                )
            )
            x = stack.enter_context(h5py.File(source))["X"]
        for part in [x] if hasattr(x, "dtype") else [x["indptr"], x["indices"], x["data"]]:
            rows = (part.chunks or (1,))[0]
            rows *= max(1, (1 << 22) * part.shape[0] // part.size // rows)
            for at in range(0, part.shape[0], rows):
                part[at : at + rows]


@cache
def _scratch() -> Path:
    if kept := os.environ.get("GBP_DIST_SCRATCH"):
        return Path(kept)
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def cells(shape: tuple[int, int, int], logs: bool = False) -> Path:
    path = _scratch() / "{}x{}x{}{}.h5ad".format(*shape, "-logs" * logs)
    if not path.exists():
        if shutil.disk_usage(_scratch()).free < (needed := shape[0] * shape[1] + 5e9):
            sys.exit(f"{_scratch()} needs {needed / 1e9:.0f} GB free.")
        write_cells(path.with_suffix(".part.h5ad"), *shape, logs=logs)
        path.with_suffix(".part.h5ad").rename(path)
    return path


def _bytes_read() -> int:
    return psutil.Process().io_counters().read_chars


def _files(path: Path) -> list[Path]:
    return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in _files(path))


def _laid_out(small: bool) -> Iterator[tuple[str, Path]]:
    plain = cells(SMALL if small else (60_000, 8000, 400))
    for name in LAYOUTS:
        if not (path := plain.with_name(f"{plain.stem}-{name}")).exists():
            data = anndata.read_h5ad(plain)
            data.X = data.X.toarray() if "dense" in name else data.X.tocsc() if "csc" in name else data.X
            if "zarr" in name:
                data.write_zarr(path)
            else:
                data.write_h5ad(path, compression="gzip" if "gzip" in name else None)
        yield name, path


def _from_disk(path: Path, work: Callable[[], object]) -> float:
    """The seconds of ``work``, with ``path`` out of the page cache."""
    os.sync()
    for file in _files(path):
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return harness.seconds(work, 1, warm=False)


def layouts(small: bool) -> None:
    """``label`` from each layout, beside a bare read of its values in order. Imports are not timed."""
    for name, path in _laid_out(small):
        works = partial(gd.label, path, quiet=True), partial(_bare_read, path)
        ours, floor = map(harness.seconds, works)
        harness.within(f"label {name}, cached", ours, "a bare read", floor, target=1.5)
        if hasattr(os, "posix_fadvise"):
            ours, floor = (min(_from_disk(path, work) for _ in range(3)) for work in works)
            harness.within(f"label {name}, from disk", ours, "a bare read", floor, target=1.5)
        before, _ = _bytes_read(), works[0]()
        read = (_bytes_read() - before) / _size(path)
        harness.under(f"label {name}, bytes read, of a scratch copy too", read, 1.3, "times the file")


def s3(small: bool) -> None:
    """The same from a server on loopback, which shares the cores. The bare read has its best block size.

    The server is rclone's, since SeaweedFS unpacks megabytes for each request.
    """
    if not shutil.which("rclone"):
        print("`rclone` is not on the path.")
        return
    files, address = list(_laid_out(small)), f"127.0.0.1:{free_ports(1)[0]}"
    keys = "{AWS_ACCESS_KEY_ID},{AWS_SECRET_ACCESS_KEY}".format_map(os.environ)
    flags = "--quiet", "--read-only", "--etag-hash=", "--addr", address, "--auth-key", keys
    with started("rclone", "serve", "s3", *flags, f":combine,upstreams='my-bucket={_scratch()}':") as server:
        until(lambda: addresses(server))
        os.environ["AWS_ENDPOINT_URL"] = f"http://{address}"
        for name, path in files:
            url = f"s3://my-bucket/{path.name}"
            floor = min(harness.seconds(partial(_bare_read, url, 1 << bits), 2, False) for bits in (22, 24))
            ours = harness.seconds(label := partial(gd.label, url, quiet=True), 2)
            harness.within(f"label {name} on S3", ours, "a bare read", floor, target=1.5)
            with fetches() as fetched:
                label()
            what = f"label {name} on S3, bytes fetched in {len(fetched)} requests"
            harness.under(what, sum(fetched) / _size(path), 1.3, "times the file")


def full_size(small: bool) -> None:
    """The default ``predict``, as a command, from the file to the stored result."""
    path, out = cells(SMALL if small else FULL), _scratch() / "full.zarr"
    taken, peak = harness.gbp_dist("predict", path, "--out", out, "--overwrite", "--quiet")
    shutil.rmtree(out)
    harness.under(f"predict {path.stem}", taken, 120, "s")
    harness.under("its peak memory", peak, 4, "GB")
    harness.within("the same", taken, "a bare read", harness.seconds(partial(_bare_read, path), 1, False))


def ranks(small: bool) -> None:
    """A rule that reads samples, on a file that is over the memory."""
    path, out = cells(SMALL if small else FULL), _scratch() / "ranks.csv"
    options = "--rule", "ranksum", "--memory", "8GB", "--out", out, "--overwrite", "--quiet"
    taken, peak = harness.gbp_dist("label", path, *options)
    out.unlink()
    harness.within(
        f"ranksum on {path.stem}", taken, "a bare read", harness.seconds(partial(_bare_read, path), 1)
    )
    harness.under("its peak memory", peak, 8, "GB")


def repeats(small: bool) -> None:
    """Ten repeats of ``benchmark`` read the file once."""
    path, before, start = cells(SMALL if small else TENTH), _bytes_read(), time.perf_counter()
    gd.benchmark(path, methods="stacked,linear", quiet=True)
    print(f"ten repeats on {path.stem}: {time.perf_counter() - start:.3g} s")
    harness.under("bytes read", (_bytes_read() - before) / _size(path), 1.3, "times the file")


def _cpu(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _on_cluster(engine: str, workers: int, path: Path) -> tuple[float, float]:
    """The least seconds of ``predict`` on a running cluster, and the workers' share of its CPU time."""
    from gbp_dist.engines import Computing

    me, out = psutil.Process(), _scratch() / "cluster.zarr"
    with Computing.of(engine, workers=workers).open() as runner:
        joined, runs = getattr(runner.engine, "client", engine), []
        for _ in range(5):
            before, start = (_cpu([me]), _cpu(me.children(recursive=True))), time.perf_counter()
            gd.predict(screen=path, out=out, engine=joined, workers=workers, quiet=True)
            taken = time.perf_counter() - start
            own, theirs = _cpu([me]) - before[0], _cpu(me.children(recursive=True)) - before[1]
            runs.append((taken, theirs / (own + theirs)))
            shutil.rmtree(out)
    return min(runs)


def engines(small: bool) -> None:
    path = cells(SMALL if small else TENTH)
    for engine in ("ray", "dask"):
        (one, _), (two, share) = (_on_cluster(engine, workers, path) for workers in (1, 2))
        harness.faster(f"predict {path.stem} on {engine}, two workers", two, "one", one, target=1.7)
        print(f"  {share:.0%} of its CPU time is the workers' (target 80%)", flush=True)


def memory(small: bool) -> None:
    """Peak memory under a budget, at one and at ten times the cells."""
    _, imports = harness.gbp_dist(
        "predict", cells((2000, 100, 10)), "--out", _scratch() / "m.zarr", "--overwrite", "--quiet"
    )
    print(f"the imports and a tiny screen: {imports:.2f} GB")
    for shape in [SMALL] if small else [(20_000, 8000, 200), (200_000, 8000, 200)]:
        for command, out in (
            ("label", "m.csv"),
            ("split", "m"),
            ("predict", "m.zarr"),
            ("benchmark", "m-bench"),
        ):
            more = ["--repeats", 2] * (command == "benchmark")
            arguments = (
                cells(shape),
                "--out",
                _scratch() / out,
                "--memory",
                "500MB",
                "--overwrite",
                "--quiet",
                *more,
            )
            harness.under(
                f"{command}, {shape[0]:,} cells, --memory 500MB",
                harness.gbp_dist(command, *arguments)[1],
                0.5 + imports,
                "GB",
            )


if __name__ == "__main__":
    hermetic.isolate()
    harness.main(layouts, s3, full_size, ranks, repeats, engines, memory)
