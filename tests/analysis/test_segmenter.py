import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from exporting import dice, sample_photo

from tfretina import Segmenter, TfretinaError, evaluate
from tfretina.data.synthetic import generate
from tfretina.datasets import open_dataset
from tfretina.evaluation.histogram import ScoreHistogram
from tfretina.imaging.fov import find_fov
from tfretina.imaging.frame import Frame
from tfretina.inference.bundle import open_model
from tfretina.inference.card import ModelCard, TrainingSet
from tfretina.inference.tiling import predict_flipped, predict_tiled


@pytest.fixture(scope="module")
def bundled():
    return Segmenter.load()


def green(rgb):
    return rgb[..., 1].astype(np.float32) / 255


def test_the_bundled_weights_on_the_sample_photo(bundled):
    result = bundled.segment(sample_photo())
    assert result.mask.shape == result.probability.shape == result.fov.shape == (1411, 1411)
    assert not result.mask[~result.fov].any()
    ninths = cv2.resize(result.probability, (3, 3), interpolation=cv2.INTER_AREA)
    pinned = [0.0995, 0.1467, 0.058, 0.1955, 0.1151, 0.0948, 0.0889, 0.1466, 0.057]
    np.testing.assert_allclose(ninths.ravel(), pinned, atol=5e-4)


def test_the_bundled_model_is_small():
    assert open_model().tflite_file().stat().st_size < 3_000_000


@pytest.mark.parametrize(
    ("name", "floor"), [("drive", 0.820), ("stare", 0.845), ("chase_db1", 0.810), ("hrf", 0.805), ("iostar", 0.825)]
)
def test_the_bundled_model_on_real_test_photos(bundled, real_data, name, floor):
    trained_on = {fingerprint for entry in bundled.card.training_sets for fingerprint in entry.fingerprints}
    dataset, histogram = open_dataset(name, real_data), ScoreHistogram()
    assert dataset.splits["train"][0].fingerprint in trained_on
    for example in dataset.splits["test"]:
        assert example.fingerprint not in trained_on
        histogram.add(bundled.segment(example.image).probability, example.vessels, example.fov)
    assert histogram.dice() >= floor


@pytest.mark.parametrize("surround", [0, 128, 255])
def test_the_rim_is_no_vessel(bundled, surround):
    example = generate(200, 900)
    result = bundled.segment(np.where(example.fov[..., None], example.image, np.uint8(surround)))
    rim = example.fov & (cv2.erode(example.fov.view(np.uint8), np.ones((15, 15))) == 0)
    assert result.mask[rim & ~example.vessels].mean() < 0.02
    assert dice(result.mask, example.vessels) > 0.8


def test_flips_give_an_uncertainty_that_lies_on_the_vessels(bundled):
    photo = generate(201).image
    plain, flipped = bundled.segment(photo), Segmenter.load(flips=True).segment(photo)
    assert plain.uncertainty is None
    assert 0.9 < dice(plain.mask, flipped.mask) < 1
    assert flipped.uncertainty[flipped.mask].mean() > 5 * flipped.uncertainty[~flipped.mask].mean()


def test_threads_share_a_segmenter_across_sizes():
    segmenter = Segmenter.load(threads=1)
    photos = [generate(202, size).image for size in (400, 800)] * 2
    with ThreadPoolExecutor(2) as pool:
        masks = [result.mask for result in pool.map(segmenter.segment, photos)]
    for photo, mask in zip(photos, masks, strict=True):
        np.testing.assert_array_equal(mask, segmenter.segment(photo).mask)


@pytest.mark.parametrize("seed", range(8))
def test_a_spot_returns_from_the_working_frame_to_its_place(seed):
    rng = np.random.default_rng(seed)
    radius = int(rng.integers(100, 900))
    photo = np.zeros((2 * radius + 20, 2 * radius + 300, 3), np.uint8)
    centre = np.array([radius + int(rng.integers(10, 290)), radius + 10])
    cv2.circle(photo, centre.tolist(), radius, (150, 0, 0), -1)
    spot = centre + rng.integers(-radius // 2, radius // 2, 2)
    cv2.circle(photo, spot.tolist(), 12, (150, 255, 0), -1)
    photo[..., 1] = cv2.GaussianBlur(photo[..., 1], (0, 0), 4)
    frame = Frame.around(find_fov(photo), 320, 448)
    moments = cv2.moments(frame.to_photo(green(frame.to_working(photo))))
    assert 320 <= max(frame.to_working(photo).shape) <= 448
    np.testing.assert_allclose(np.divide([moments["m10"], moments["m01"]], moments["m00"]), spot, atol=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_tiled_and_flipped_equal_whole_for_a_pointwise_function(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (*rng.integers(5, 90, 2), 3), np.uint8)

    def network(rgb):
        return {"map": green(rgb)[..., None], "score": np.float32([0.25, 1])}

    tiled, flipped = predict_tiled(network, image, 32, int(rng.integers(5, 33))), predict_flipped(network, image)
    for name, expected in network(image).items():
        np.testing.assert_allclose(tiled[name], expected, atol=1e-5)
        np.testing.assert_array_equal(flipped[name], [expected] * 4)


def test_a_bundled_name_is_not_hidden_by_a_folder_of_photos(tmp_path, monkeypatch):
    (tmp_path / "fundus").mkdir()
    monkeypatch.chdir(tmp_path)
    assert open_model("fundus") == open_model()


def test_what_is_no_model_gets_a_reason(tmp_path):
    (tmp_path / "text.tflite").write_text("not a model at all")
    (tmp_path / "cut.tflite").write_bytes(open_model().tflite_file().read_bytes()[:100_000])
    (tmp_path / "empty").mkdir()
    newer = shutil.copytree(open_model().tflite_file().parent, tmp_path / "newer")
    (newer / "model.json").write_text(json.dumps({"format_version": 99}))
    reasons = {
        "text.tflite": "no TFLite model",
        "cut.tflite": "damaged|export it again",
        "empty": "holds no model",
        "gone": "does not exist",
        "newer": "Upgrade",
    }
    for name, reason in reasons.items():
        with pytest.raises(TfretinaError, match=reason):
            Segmenter.load(tmp_path / name).segment(generate(0, 128).image)


def test_a_card_of_format_1_opens():
    stored = """{"network": "mobile", "min_size": 704, "max_size": 1152, "network_options": {}, "threshold": 0.5,
        "tuned_threshold": 0.41, "threshold_source": "", "tile_size": null, "tile_stride": null, "quantization": "none",
        "training_sets": [{"name": "a", "terms": "", "ids": ["1"], "fingerprints": ["f"], "validation_ids": []}],
        "format_version": 1}"""
    card = ModelCard.from_json(stored)
    assert card == ModelCard(
        "mobile",
        704,
        1152,
        tuned_threshold=0.41,
        threshold_source="",
        training_sets=[TrainingSet("a", "", ["1"], ["f"], [])],
    )
    assert ModelCard.from_json(card.to_json()) == card
    assert json.loads(card.to_json()).keys() >= json.loads(stored).keys(), "apps read these keys"


@pytest.mark.parametrize("name", ["bscn", "inception"])
def test_the_papers_networks_are_bundled_and_find_vessels(bundled, name):
    assert sum(file.stat().st_size for file in open_model(name).path.iterdir()) < 10_000_000
    segmenter = Segmenter.load(name)
    (trained_on,) = segmenter.card.training_sets
    assert (trained_on.name, {id_[3:] for id_ in trained_on.ids}) == ("drive", {"training"})
    assert dice(segmenter.segment(sample_photo()).mask, bundled.segment(sample_photo()).mask) > 0.7


@pytest.mark.parametrize("name", ["bscn", "inception"])
def test_the_papers_networks_on_drive(real_data, name):
    assert evaluate(open_dataset("drive", real_data), name).scores["fov"]["dice"] >= 0.820


def test_the_open_model_learnt_from_open_data_alone_and_credits_it(bundled):
    sets = [each for card in open_model("fundus-open").card.by_role.values() for each in card.training_sets]
    assert {each.name for each in sets} <= {"chase_db1", "hrf", "idrid", "avrdb", "fives_sample", "synthetic"}
    assert all(each.terms.startswith("CC BY 4.0; ") for each in sets if each.name != "synthetic")
    found, expected = (each.segment(sample_photo()).mask for each in (Segmenter.load("fundus-open"), bundled))
    assert 2 * (found & expected).sum() / (found.sum() + expected.sum()) > 0.85
