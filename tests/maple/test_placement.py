from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.maple import checks
from hmlc_cli.maple.launch.devices import resolve_precision, shared_precision, visible_devices
from hmlc_cli.maple.launch.placement import Placement, first_host, meet, place
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.torchrun import process_environment

SRUN = {
    "SLURM_JOB_ID": "41",
    "SLURM_STEP_ID": "2",
    "SLURM_STEP_NUM_NODES": "3",
    "SLURM_STEP_NUM_TASKS": "3",
    "SLURM_NODEID": "1",
    "SLURM_STEP_NODELIST": "gpu[07-08,12]",
}


def test_one_process_per_gpu(four_gpus):
    assert place(environment={}).devices == ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]
    assert place(nproc=2, environment={}).devices == ["cuda:0", "cuda:1"]
    assert place("cuda:3", environment={}).devices == ["cuda:3"]
    assert place("cpu", 3, environment={}).devices == ["cpu"] * 3
    with pytest.raises(HmlcError, match="--nproc 5, but 4 GPUs"):
        place(nproc=5, environment={})
    with pytest.raises(HmlcError, match="sees 4 GPUs"):
        place("cuda:4", environment={})


@pytest.mark.parametrize(("capability", "precision"), [((8, 0), "bf16"), ((7, 0), "fp16")])
def test_precision_follows_the_gpu(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert resolve_precision("auto", torch.device("cuda:0")) == precision


def test_mixed_gpus_agree_on_a_precision_that_all_have():
    assert shared_precision(["bf16", "fp16", "bf16"]) == "fp16"
    assert shared_precision(["bf16", "fp32"]) == "fp32"
    assert shared_precision(["bf16", "bf16"]) == "bf16"


def test_gpus_that_are_listed_but_do_not_start(four_gpus, monkeypatch):
    def start():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040). Please update")

    monkeypatch.setattr(torch.cuda, "init", start)
    for device in ("auto", "cuda"):
        with pytest.raises(HmlcError, match=r"CUDA does not start.*too old"):
            visible_devices(device)


@pytest.mark.parametrize("variable", ["SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"])
def test_a_job_that_was_given_gpus_does_not_fall_back_to_the_cpu(monkeypatch, variable):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv(variable, "0,1")
    with pytest.raises(HmlcError, match=f"(?s){variable} names GPUs.*--device cpu"):
        visible_devices("auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert visible_devices("auto") == ["cpu"]


def test_check_node_trains_only_in_other_processes(monkeypatch, tmp_path):
    launched = []
    monkeypatch.setattr(
        checks, "_train", lambda _, where, *a, **k: launched.append(where) or [{"train_loss": 1}]
    )
    monkeypatch.setattr(torch.Tensor, "backward", lambda *_: pytest.fail("the launcher took a step"))
    assert all(finding.passed for finding in checks.check_node(Placement(["cpu"] * 2)))
    assert [len(where.devices) for where in launched] == [1, 2]
    assert process_environment(launched[0])["CUDA_VISIBLE_DEVICES"] == ""


def test_a_hung_collective_is_given_up_in_minutes(monkeypatch):
    asked = {}
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda _, **options: asked.update(options))
    for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(name, "2" if "SIZE" in name else "0")
    Ranks.join(["cpu"] * 2)
    assert asked["timeout"].total_seconds() <= 600


def test_gpus_that_the_wheel_has_no_code_for(four_gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(7, 0), (8, 6), (9, 0), (12, 0)].__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_100", "compute_100"])
    assert visible_devices("auto") == ["cuda:1", "cuda:3"]
    assert visible_devices("cuda:1") == ["cuda:1"]
    with pytest.raises(HmlcError, match=r"no code for cuda:0 \(sm_70\)"):
        visible_devices("cuda")


def test_each_node_announces_an_address_that_the_others_reach(four_gpus):
    leader = place(environment=SRUN | {"SLURM_NODEID": "0"})
    assert "--local-addr=gpu07" in leader.torchrun()
    assert "--local-addr=10.0.0.8" in replace(leader, node_rank=1, address="10.0.0.8").torchrun()


def test_slurm_variables_configure_the_rendezvous(four_gpus):
    placement = place(environment=SRUN)
    assert (placement.nodes, placement.node_rank, placement.host) == (3, 1, "gpu07")
    expected = {"--nnodes=3", "--nproc-per-node=4", "--rdzv-backend=c10d", "--rdzv-endpoint=gpu07:5"}
    assert expected <= set(replace(placement, port=5).torchrun())
    assert place(environment=SRUN | {"SLURM_RESTART_COUNT": "1"}).meeting != placement.meeting
    assert "--standalone" in place(nodes=1, environment=SRUN).torchrun()


def test_flags_configure_the_rendezvous():
    placement = place("cpu", nodes=2, node_rank=1, rendezvous="first:29400", environment=SRUN)
    assert {"--nnodes=2", "--rdzv-endpoint=first:29400"} <= set(placement.torchrun())


@pytest.mark.parametrize(("names", "first"), [("a", "a"), ("a1,b[2-3]", "a1"), ("r[1-2]n[03,05],x", "r1n03")])
def test_first_host(names, first):
    assert first_host(names) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"environment": SRUN | {"SLURM_STEP_NUM_TASKS": "12"}}, "--ntasks-per-node=1"),
        ({"environment": {"SLURM_JOB_NUM_NODES": "2"}}, "start it with srun"),
        ({"nodes": 2}, "needs --node-rank"),
        ({"nodes": 2, "node_rank": 0}, "needs --rendezvous"),
        ({"nodes": 2, "node_rank": 0, "rendezvous": "host"}, "HOST:PORT"),
        ({"node_rank": 1}, "give --nodes too"),
    ],
)
def test_an_incomplete_launch_is_wrong_usage(options, message):
    with pytest.raises(UsageError, match=message):
        place("cpu", **{"environment": {}} | options)


def test_two_jobs_never_share_a_port_and_each_finds_its_own(tmp_path):
    def join(job):
        with meet(replace(job, node_rank=1), tmp_path) as placement:
            return placement.port

    jobs = [Placement(["cpu"], nodes=2, meeting=name) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        followers = pool.map(join, jobs)
        with meet(jobs[0], tmp_path) as first, meet(jobs[1], tmp_path) as second:
            assert list(followers) == [first.port, second.port] and first.port != second.port
            with pytest.raises(HmlcError, match="a free port"), meet(first, tmp_path):
                pass
    assert not list(tmp_path.iterdir())
