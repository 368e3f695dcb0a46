"""A dataset, a recipe and processes small enough to train in seconds."""

import json
import socket
import subprocess
import sys
import time

from tfretina.data.synthetic import generate
from tfretina.imaging.writing import write_image
from tfretina.models import load_network
from tfretina.training.recipe import load_recipe

TINY = load_recipe().changed(
    {
        "min_size": 128,
        "max_size": 192,
        "patch_size": 32,
        "batch_size": 4,
        "steps": 60,
        "validations": 3,
        "network_options": {"widths": [8, 8], "encoder_depths": [1, 0], "decoder_depths": [0]},
    }
)
# The real command, saving after every step so that a kill is likely to land in a write.
EAGER_SAVER = (
    "from tfretina.cli.quiet import silence_libraries; silence_libraries();"
    "import tfretina.training.loop as loop; loop.CHECKPOINT_SECONDS = 0;"
    "from tfretina.cli import main; main()"
)


def write_dataset(folder, count=4):
    for seed in range(count):
        example = generate(seed, 192)
        write_image(folder / "images" / f"{seed}.png", example.image)
        write_image(folder / "labels" / f"{seed}.png", example.vessels)
    return folder


def start_fit(dataset, out, recipe, env=None, prelude="", options=()):
    recipe_file = out.with_suffix(".toml")
    recipe_file.write_text(recipe.to_toml())
    arguments = ["fit", "--dataset", dataset, "--recipe", recipe_file, "-o", out, *options]
    return subprocess.Popen(
        [sys.executable, "-c", prelude + EAGER_SAVER, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=env,
    )


def finish(process, status=0):
    try:
        output = process.communicate(timeout=240)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def wait_for(path, process):
    deadline = time.monotonic() + 240
    while not path.exists():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def loopback_cluster():
    """TF_CONFIG for each of two workers."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        workers = [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]
    return [json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": n}}) for n in range(2)]


def weights_of(run):
    return load_network(run / "model.keras").get_weights()
