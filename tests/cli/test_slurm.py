"""Sweeps under Slurm. The slow tests need the node that scripts/local_slurm.sh starts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stsjax.features import sets
from tests.cli.runs import assert_same_numbers, numeric_job, run, write_pairs

SWEEP = [*numeric_job("pairs.csv"), "seed=1,2,3", "hydra.sweep.dir=out"]
CPU, GPU = "hydra/launcher=slurm_cpu", "hydra/launcher=slurm_gpu"
OUT = Path("out")


@pytest.fixture(autouse=True)
def folder_with_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path / "pairs.csv")


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """An sbatch that refuses every job, and a function that gives the script and the environment it got."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("sbatch", "srun"):
        (folder / name).write_text(f'#!/bin/sh\n{{ cat "$1"; env; }} > {tmp_path}/submitted\nexit 1\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda: (tmp_path / "submitted").read_text().splitlines()


@pytest.fixture
def local_slurm():
    sinfo = ["timeout", "5", "sinfo", "-ho", "%N"]
    if not shutil.which("sinfo") or subprocess.run(sinfo, capture_output=True).stdout != b"localhost\n":
        pytest.skip("needs the one-node Slurm of scripts/local_slurm.sh")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([CPU, "device=gpu"], "need a GPU and reserve none"),
        ([CPU, "device=cpu,gpu", "hydra.launcher.gres=scratch:10"], "need a GPU and reserve none"),
        ([CPU, "hydra.launcher.gpus_per_node=1"], "reserve GPUs and not use them"),
        ([CPU, "hydra.launcher.mem_per_cpu=1G", "hydra.launcher.mem_per_gpu=1G"], "not both"),
    ],
)
def test_requests_that_do_not_go_together_are_refused_before_queueing(overrides, message, submitted):
    assert message in run(*SWEEP, *overrides, code=2).err
    assert not OUT.exists()


@pytest.mark.parametrize(
    ("overrides", "memory"),
    [
        ([], "--mem=8GB"),
        (["hydra.launcher.mem_per_cpu=2G"], "--mem-per-cpu=2G"),
        (["+hydra.launcher.additional_parameters.mem-per-cpu=500"], "--mem-per-cpu=500"),
        (
            ["device=gpu", "hydra.launcher.gpus_per_node=1", "hydra.launcher.mem_per_gpu=9G"],
            "--mem-per-gpu=9G",
        ),
    ],
)
def test_memory_is_asked_for_in_one_way(overrides, memory, submitted):
    run(*SWEEP, CPU, *overrides, code=1)
    assert [line for line in submitted() if line.startswith("#SBATCH --mem")] == [f"#SBATCH {memory}"]


def test_jobs_inherit_where_to_submit_but_nothing_of_an_allocation(submitted, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SRUN_CPUS_PER_TASK", "SLURM_CONF", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "outer")
    before = dict(os.environ)
    run(*SWEEP, CPU, code=1)
    assert {line for line in submitted() if line.endswith("=outer")} == {
        "SLURM_CONF=outer",
        "SBATCH_ACCOUNT=outer",
    }
    assert before.items() <= os.environ.items()


@pytest.mark.parametrize(("overrides", "computed_here"), [([CPU], 3), ([GPU, "device=gpu"], 1)])
def test_jobs_with_a_gpu_are_left_their_features(overrides, computed_here, submitted, monkeypatch):
    def recorded(pairs, *_):
        counts.append(len(pairs))
        return cached_rows(pairs, *_)

    counts, cached_rows = [], sets.cached_rows
    monkeypatch.setattr(sets, "cached_rows", recorded)
    Path("texts.csv").write_text("text_a,text_b,label\na b c,a b,5\nd e,f g,1\nh i,h j,2\n")
    run("data=file", "data.path=texts.csv", "features=light", *overrides, code=1)
    assert sum(counts) == computed_here


@pytest.mark.slow
@pytest.mark.usefixtures("local_slurm")
def test_a_sweep_from_inside_an_allocation_runs_and_resumes_on_the_node():
    def logs():
        return len(list(OUT.glob(".submitit/*/*_log.out")))

    # The allocation asks for memory by node and the jobs by core, which srun refuses if it inherits both.
    command = ["srun", "--cpus-per-task=1", "--mem=2G", sys.executable, "-m", "stsjax", "run", *SWEEP, CPU]
    command += ["hydra.launcher.cpus_per_task=2", "hydra.launcher.mem_per_cpu=2G"]
    subprocess.run(command, check=True)
    assert logs() == 3
    shutil.rmtree(OUT / "1")
    subprocess.run(command, check=True)
    assert logs() == 4
    run(*SWEEP, "hydra.sweep.dir=here", "-m")
    assert_same_numbers(OUT, Path("here"))
