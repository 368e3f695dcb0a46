import warnings

import cv2
import numpy as np
import pytest
from drawn_shapes import SHAPES, star

from tfretina import TfretinaError
from tfretina.data.synthetic import generate
from tfretina.morphometry import measure, summarise, trace

Y, X = np.mgrid[:400, :400]
EVERYWHERE = np.ones((400, 400), bool)


def bar(degrees, width):
    """320 pixels long, through (200, 200)."""
    turned = (X - 200.2 + 1j * (Y - 200.3)) * np.exp(-1j * np.radians(degrees))
    return (np.abs(turned.real) <= 160) & (np.abs(turned.imag) <= width / 2)


def ring(inner, outer):
    radius = np.hypot(X - 200, Y - 200)
    return (radius >= inner) & (radius < outer)


def test_the_tree_keeps_its_points_in_the_masks_coordinates():
    for turns in range(4):
        mask = np.pad(np.rot90(star(180, 30, -50).draw(7, 10), turns), ((50, 0), (9, 70)))
        tree = trace(mask)
        assert len(set.intersection(*(set(segment.nodes) for segment in tree.segments))) == 1
        for segment, row in zip(tree.segments, summarise(tree).segments, strict=True):
            assert mask[tuple(np.rint(segment.points).astype(int).T[::-1])].all()
            assert segment.points[0] == pytest.approx([row["start_x_px"], row["start_y_px"]])
            assert segment.widths == pytest.approx(7, abs=0.6)


@pytest.mark.parametrize("degrees", [10, 47, 100])
def test_each_class_runs_through_a_crossing(degrees):
    artery, vein = bar(degrees, 6), bar(degrees + 70, 11)
    tree = trace(artery | vein, EVERYWHERE)
    assert summarise(tree).summary["crossings"] == 1
    for vessel_class, width in [(artery & ~vein, 6), (vein, 11)]:
        result = summarise(tree, vessel_class)
        summary, (segment,) = result.summary, result.segments
        assert (summary["length_px"], summary["width_mean_px"]) == pytest.approx((320, width), rel=0.02)
        assert (summary["junctions"], segment["free_ends"], summary["density"]) == (0, 2, vessel_class.mean())
        assert summary["tortuosity"] == pytest.approx(1, abs=0.003)


def test_a_segment_takes_its_majority_class():
    tree = trace(bar(10, 7))
    assert summarise(tree, X < 220).segments == summarise(tree).segments
    assert summarise(tree, X >= 220).segments == []


@pytest.mark.parametrize("degrees", [10, 47, 100])
def test_a_region_cuts_segments_at_its_edge(degrees):
    artery, vein = bar(degrees, 6), bar(degrees + 70, 11)
    tree, zone = trace(artery | vein, EVERYWHERE), ring(60, 120)
    result = summarise(tree, region=zone)
    assert (result.summary["junctions"], result.summary["density"]) == (0, tree.mask[zone].mean())
    assert sorted(row["width_mean_px"] for row in result.segments) == pytest.approx([6, 6, 11, 11], rel=0.02)
    for row in result.segments:
        assert (row["length_px"], row["free_ends"]) == (pytest.approx(60, abs=1.5), 0)
        assert 1 <= row["tortuosity"] < 1.003
    assert [row["width_mean_px"] for row in summarise(tree, vein, zone).segments] == pytest.approx([11, 11], rel=0.02)
    assert summarise(tree, region=ring(0, 60)).summary["crossings"] == 1


def test_half_a_ring_is_one_half_circle():
    mask = SHAPES["ring"].draw(6)
    half = np.indices(mask.shape)[1] < mask.shape[1] / 2
    for region in (half, ~half, half.T, ~half.T):
        (row,) = summarise(trace(mask), region=region).segments
        assert (row["tortuosity"], row["length_px"]) == pytest.approx((np.pi / 2, np.pi * 90), rel=0.02)
        assert row["tortuosity_curvature_per_px"] == pytest.approx(1 / 90, rel=0.05)


def test_parts_add_up_to_the_whole():
    eye = generate(1)
    tree, left = trace(eye.vessels), np.indices(eye.fov.shape)[1] < 300
    whole, parts = measure(eye.vessels).summary, [summarise(tree, region=side).summary for side in (left, ~left)]
    for column in ("length_px", "junctions", "crossings"):
        assert sum(part[column] for part in parts) == pytest.approx(whole[column])
    assert summarise(tree, eye.vessels, left | ~left).summary == pytest.approx(whole)


def test_any_class_and_region_give_sane_figures_or_none():
    rng, tree = np.random.default_rng(0), trace(generate(2, 256).vessels)
    with warnings.catch_warnings(action="error"):
        for size in [1, 2, 5, 20, 100] * 6:
            masks = [cv2.resize(rng.random((size, size)), (256, 256)) > rng.random() for _ in range(2)]
            assert all(row["length_px"] >= row["chord_px"] - 1e-9 for row in summarise(tree, *masks).segments)
    nowhere = summarise(tree, region=np.zeros((256, 256), bool))
    assert (nowhere.summary["density"], "no vessels" in nowhere.warning) == (None, True)
    with pytest.raises(TfretinaError, match="256x256 and its region 400x400"):
        summarise(tree, region=EVERYWHERE)
