"""Real processes: several devices, several workers on loopback, signals, and JAX without TensorFlow."""

import os
import signal

import numpy as np
import pytest
from tiny_runs import TINY, finish, loopback_cluster, start_fit, wait_for, weights_of

from tfretina import Segmenter
from tfretina.data.synthetic import generate
from tfretina.export import export_model
from tfretina.training.fitting import fit
from tfretina.training.recipe import load_recipe

TWO_CPUS = (
    "import tensorflow as tf; tf.config.set_logical_device_configuration("
    "tf.config.list_physical_devices('CPU')[0], [tf.config.LogicalDeviceConfiguration()] * 2);"
)
NO_TENSORFLOW = (
    "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'tensorflow_datasets', 'ai_edge_litert']));"
)


def start_workers(dataset, folder, recipe):
    """Each aims at a folder of its own, as on machines that share no disk."""
    return [
        start_fit(dataset, folder / f"worker{n}", recipe, {**os.environ, "TF_CONFIG": config})
        for n, config in enumerate(loopback_cluster())
    ]


def assert_same_weights(run, other, tolerance):
    for ours, theirs in zip(weights_of(run), weights_of(other), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def test_one_step_is_the_same_on_one_device_two_devices_and_two_workers(tiny_dataset, tmp_path):
    # SGD, unlike Adam, would show a gradient of the wrong scale.
    recipe = TINY.changed({"steps": 1, "warmup": 0, "optimizer": "sgd", "learning_rate": 0.5, "weight_decay": 0.001})
    workers = start_workers(tiny_dataset, tmp_path, recipe)
    mirrored = start_fit(tiny_dataset, tmp_path / "two", recipe, prelude=TWO_CPUS, options=["--strategy", "mirrored"])
    fit([tiny_dataset], tmp_path / "one", recipe)
    assert "2 x CPU" in finish(mirrored)
    assert [f"worker {n} of 2" in finish(worker) for n, worker in enumerate(workers, 1)] == [True, True]
    assert_same_weights(tmp_path / "two", tmp_path / "one", 1e-5)
    assert_same_weights(tmp_path / "worker0", tmp_path / "one", 1e-5)
    assert not (tmp_path / "worker1").exists()


@pytest.mark.parametrize("victim", [0, 1], ids=["chief", "worker"])
def test_a_killed_worker_ends_the_other_and_both_resume(tiny_dataset, tiny_run, tmp_path, victim):
    workers = start_workers(tiny_dataset, tmp_path, TINY)
    try:
        wait_for(tmp_path / "worker0/history.csv", workers[0])
    finally:
        workers[victim].kill()
        survivor_said = finish(workers[1 - victim], status=1)
    finish(workers[victim], -signal.SIGKILL)
    assert "Lost contact with another worker" in survivor_said
    if victim:
        assert all("Resuming at step" in finish(worker) for worker in start_workers(tiny_dataset, tmp_path, TINY))
        photo = generate(9, 192).image
        ours, single = (Segmenter.load(run).segment(photo).probability for run in (tmp_path / "worker0", tiny_run))
        assert np.abs(ours - single).mean() < 0.01


def test_killed_and_interrupted_runs_end_like_one_left_alone(tiny_dataset, tiny_run, tmp_path):
    run = tmp_path / "run"
    process = start_fit(tiny_dataset, run, TINY)
    wait_for(run / "checkpoint.npz", process)
    process.kill()
    finish(process, -signal.SIGKILL)

    process = start_fit(tiny_dataset, run, TINY)
    wait_for(run / "history.csv", process)
    process.terminate()
    assert "the same command resumes" in finish(process, status=1)
    assert Segmenter.load(run).segment(generate(9, 192).image).probability.std() > 0

    assert fit([tiny_dataset], run, TINY).finished
    assert_same_weights(run, tiny_run, 1e-6)


@pytest.mark.parametrize("network", ["bscn", "inception"])
def test_the_papers_train_on_jax_without_tensorflow(tiny_dataset, tmp_path, network):
    options = {"width": 0.125, "dilation_layers": 0, "imagenet": False} if network == "bscn" else {}
    changes = {"steps": 2, "batch_size": 2, "patch_size": 64, "max_size": 64, "network_options": options}
    run = tmp_path / "run"
    environment = {**os.environ, "KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    process = start_fit(tiny_dataset, run, load_recipe("paper", network).changed(changes), environment, NO_TENSORFLOW)
    assert "tfretina export" in finish(process)
    export_model(run, run)
    assert Segmenter.load(run).segment(generate(9, 192).image).probability.std() > 0
