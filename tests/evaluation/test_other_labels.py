"""Arteries and veins, discs and points, on cases small enough to count by hand; and comparing two predictors."""

import numpy as np
import pytest
from scipy import stats

from tfretina import Dataset, Example, TfretinaError, compare, evaluate
from tfretina.evaluation.ratios import RatioBoard


def example(id_="a", shape=(10, 100), **labels):
    return Example(id_, np.zeros((*shape, 3), np.uint8), None, np.ones(shape, bool), labels=labels)


def evaluation(examples, predict):
    return evaluate(Dataset("drawn", "", {"all": examples}), predict)


def test_classes_are_scored_without_crossings_and_uncertain_pixels():
    label = np.zeros((10, 100, 2), np.float32)
    label[0, :40], label[1, :20], label[2], label[3] = (1, 0), (0, 1), (1, 1), np.nan
    mask, says_artery = np.zeros((2, 10, 100), bool)
    mask[0, :30] = mask[1, :20] = mask[2:4] = mask[5, :6] = True  # misses 10 of the artery, and invents 6
    says_artery[0] = says_artery[1, :5] = True
    outputs = {"vessels": mask, "av": np.dstack([says_artery, ~says_artery]) * 0.4}
    scores = evaluation([example(av=label)], lambda _: outputs).scores
    assert scores["fov"] is None
    assert scores["labels"]["av"]["accuracy"] == 45 / 50
    assert scores["labels"]["av"]["artery_dice"] == 2 * 30 / (35 + 40)
    assert scores["labels"]["av"]["vein_dice"] == 2 * 15 / (21 + 20)


def test_discs_and_points_count_each_image_that_has_them():
    disc, half = np.zeros((2, 10, 100), bool)
    disc[:, :20] = half[:, :10] = True
    examples = [example("a", disc=disc, fovea=np.float32([50, 5])), example("b", disc=half), example("c")]
    examples += [example(id_, fovea=np.float32([x, 5])) for id_, x in (("d", 60), ("e", 0))]
    outputs = {"disc": half, "fovea": np.float32([53, 5]), "disc_centre": np.float32([4.5, 4.5])}
    scores = evaluation(examples, lambda each: outputs | ({"fovea": None} if each.id == "e" else {})).scores
    labels = scores["labels"]
    assert labels["disc"]["dice"] == pytest.approx((2 / 3 + 1) / 2)
    assert [labels["fovea"][key] for key in ("within_4_percent", "found", "distance")] == pytest.approx(
        [1 / 3, 2 / 3, 0.05]
    )
    assert [image["distance"] for image in labels["disc_centre"]["per_image"]] == pytest.approx([0.05, 0])
    assert scores["warnings"] == ["1 of the 5 images have no label to score, and are left out."]


def test_a_model_without_the_labelled_kind_is_told_so():
    with pytest.raises(TfretinaError, match="has labels of disc, and the model gives none"):
        evaluation([example(disc=np.eye(10, 100, dtype=bool))], lambda each: each.fov)


def test_a_predictor_does_not_differ_from_itself():
    examples = [example(str(n), disc=np.eye(10, 100, n, dtype=bool)) for n in range(3)]
    first = evaluation(examples, lambda _: {"disc": np.eye(10, 100)})
    assert compare(first, first) == {"disc_dice": {"difference": 0, "interval": [0, 0], "p_value": 1}}


@pytest.mark.parametrize(("count", "tolerance"), [(9, 1e-12), (30, 0.02)])
def test_the_p_value_is_that_of_scipys_paired_permutation_test(count, tolerance):
    rng = np.random.default_rng(count)
    sizes = rng.uniform(500, 2000, (2, count))
    overlaps = sizes * rng.normal([[0.8], [0.81]], 0.03, (2, count))
    first, second = boards = RatioBoard(), RatioBoard()
    for board, pairs in zip(boards, np.dstack([overlaps, sizes]), strict=True):
        for n, pair in enumerate(pairs):
            board.add(str(n), "", {"dice": tuple(pair)})

    def difference(a, b, axis):
        return np.subtract(*(overlaps.take(x).sum(axis) / sizes.take(x).sum(axis) for x in (b, a)))

    places = np.arange(2 * count).reshape(2, -1)
    expected = stats.permutation_test(
        places, lambda a, b, axis: difference(a.astype(int), b.astype(int), axis), permutation_type="samples", rng=0
    )
    found = first.difference_to(second, "dice")
    assert found["difference"] == pytest.approx(expected.statistic)
    assert found["p_value"] == pytest.approx(expected.pvalue, abs=tolerance)
    assert found["interval"][0] < found["difference"] < found["interval"][1]
