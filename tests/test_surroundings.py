"""What the process lives among: numba's cache, signals, memory limits and forks."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numba
import psutil
import pytest

import nearfar as nf
from nearfar.base import resources
from nearfar.cli import main

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """The same kernel each time, as a new process would meet it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "doubling.py"
    source.write_text(
        "from nearfar.base.compiled import kernel\n@kernel\ndef twice(x): return 2 * x"
    )

    def new_kernel():
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.twice

    assert new_kernel()(1) == 2
    return new_kernel


@pytest.mark.parametrize(("pattern", "size"), [("*.nbi", 0), ("*.nbc", 0), ("*.nbc", 100)])
def test_a_damaged_cache_is_replaced(new_kernel, pattern, size):
    [file] = Path("cache").rglob(pattern)
    os.truncate(file, size)
    assert new_kernel()(2) == 4
    healed = new_kernel()
    assert healed(3) == 6
    assert healed.stats.cache_hits


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cache_that_cannot_be_written_is_done_without(new_kernel, pattern):
    [file] = Path("cache").rglob(pattern)
    file.unlink()
    file.mkdir()  # permissions would not stop root
    assert new_kernel()(2) == 4


def test_the_cache_follows_a_change_in_another_file_of_the_package(tmp_path):
    package = tmp_path / "nearfar"
    shutil.copytree(Path(nf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "probe.py").write_text(
        "from nearfar.base.compiled import kernel\nfrom nearfar.step import step\n"
        "@kernel\ndef stepped(x): return step(x)"
    )
    script = "from nearfar.probe import stepped as f; print(f(10), len(f.stats.cache_hits))"
    settings = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": "cache"}

    def answer_and_hits(size):
        (package / "step.py").write_text(
            f"from nearfar.base.compiled import inlined\n@inlined\ndef step(x): return x + {size}"
        )
        return subprocess.check_output([sys.executable, "-Bc", script], env=settings).split()

    assert answer_and_hits(1) == [b"11", b"0"]
    assert answer_and_hits(1) == [b"11", b"1"]
    assert answer_and_hits(2) == [b"12", b"0"]


def test_the_package_runs_as_the_command():
    done = subprocess.run([sys.executable, "-m", "nearfar", "--version"], capture_output=True)
    assert done.returncode == 0
    assert nf.__version__ in done.stdout.decode()


def test_an_early_end_of_input_is_not_called_an_interrupt(monkeypatch, capsys):
    def fail(*_, **__):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("nearfar.cli.mapped_file.read_batches", fail)
    nf.Metric([[1.0]]).save("m.npz")
    Path("d.csv").write_text("x\n1\n")
    assert main(["transform", "m.npz", "d.csv", "-o", "z.csv"]) == 1
    assert "Ran out of input" in capsys.readouterr().err


@linux
@pytest.mark.parametrize(
    ("name", "before", "code"),
    [("SIGTERM", "SIG_DFL", -15), ("SIGHUP", "SIG_DFL", -1), ("SIGHUP", "SIG_IGN", 0)],
)
def test_a_signal_while_writing_leaves_no_draft(name, before, code):
    Path("out").write_text("old")
    script = f"""
import signal
from nearfar.base.files import replacing
signal.signal(signal.{name}, signal.{before})
with replacing("out") as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == code
    assert [path.read_text() for path in Path().iterdir()] == ["old" if code else "new"]


@linux
def test_a_terminated_command_tidies_up_and_says_so_by_its_code(monkeypatch):
    def terminate(_):
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL  # or the tests would end here
        signal.raise_signal(signal.SIGTERM)

    nf.Metric([[1.0]]).save("m.npz")
    Path("d.csv").write_text("x\n1\n")
    monkeypatch.setattr(os, "fsync", terminate)
    assert main(["transform", "m.npz", "d.csv", "-o", "z.csv"]) == 143
    assert sorted(path.name for path in Path().iterdir()) == ["d.csv", "m.npz"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@linux
@pytest.mark.parametrize(("name", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_memory_check_heeds_ulimit(name, field):
    process, kind = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), field) + 3 * 10**8, before[1]))
    try:
        resources.require_memory(1e8, "This", "")
        with pytest.raises(MemoryError, match=r"0\.3 GB is free"):
            resources.require_memory(4e8, "This", "")
    finally:
        process.rlimit(kind, before)


@linux
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/7", "jobs/memory.max"),
        ("5:cpu:/other\n4:memory:/jobs/7", "memory/jobs/7/memory.limit_in_bytes"),
        ("4:memory:/docker/unmounted", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_memory_check_heeds_a_container(tmp_path, monkeypatch, membership, file):
    memory = psutil.Process().memory_info()
    files = {
        "proc/self/cgroup": membership,
        "sys/fs/cgroup/jobs/7/memory.max": "max",
        "sys/fs/cgroup/other/memory.max": 1,
        f"sys/fs/cgroup/{file}": memory.rss - memory.shared + 3 * 10**8,
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"0\.3 GB is free"):
        resources.require_memory(4e8, "This", "")


@linux
def test_a_forked_pool_reads_and_fits_without_a_warning():
    script = """
import multiprocessing, pathlib, warnings
import numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet
import nearfar as nf
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

def work(n_jobs):
    warnings.simplefilter("error", UserWarning)
    nf.LLML(n_jobs=n_jobs).fit(X[:60], y[:60])
    return [len(read_table(pathlib.Path(name), FileOptions()).table) for name in ("p", "c")]

X, y = np.random.default_rng(0).normal(size=(1200, 2)), np.arange(1200) % 3
table = pa.table({"a": X[:, 0], "b": X[:, 1], "y": y})
pa.parquet.write_table(table, "p", row_group_size=100)
pa.csv.write_csv(table, "c")
work(2)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [None, 2]).get(120) == [[1200, 1200]] * 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@linux
def test_a_child_answers_whatever_another_thread_was_doing_at_the_fork():
    script = """
import multiprocessing, os, threading
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_info
from nearfar.base import resources
from nearfar.base.compiled import kernel

def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

def answer():
    assert threads() == usual
    with resources.start_workers(2) as workers:
        assert threads() == {1}
        assert list(workers.map(kernel(lambda x: 2 * x), [1, 2])) == [2, 4]
    assert threads() == usual

def fork():
    child = multiprocessing.get_context("fork").Process(target=answer, daemon=True)
    child.start()
    ended.set()
    child.join(120)
    child.kill()
    assert child.exitcode == 0

def hold(context, until):
    with context:
        inside.set()
        until.wait()

usual = threads()
inside, forking, ended = (threading.Event() for _ in range(3))
os.register_at_fork(before=forking.set)
for context, until in [
    (resources.start_workers(1), ended),
    (resources._single_threaded_blas._lock, forking),
    (global_compiler_lock, forking),
]:
    for event in inside, forking, ended:
        event.clear()
    (other := threading.Thread(target=hold, args=(context, until))).start()
    inside.wait()
    fork()
    other.join()
with resources.start_workers(1):
    fork()
assert threads() == usual
"""
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=settings)


def test_a_missing_argument_is_wrong_usage(capsys):
    assert main(["fit"]) == 2  # Typer before 0.18 passes None on, under a recent Click
    assert "Missing argument" in capsys.readouterr().err
