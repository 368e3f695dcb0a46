import cv2
import numpy as np
import pytest
from drawn_shapes import SHAPES, Shape, T, spiral, star

from tfretina.morphometry import measure

TOLERANCES = {"length_px": 0.015, "tortuosity": 0.015, "width_mean_px": 0.04, "tortuosity_curvature_per_px": 0.15}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("width", [5, 9, 14])
def test_known_answers_at_any_rotation(name, width):
    shape = SHAPES[name]
    truth = {column: value for column, value in shape.truth(width).items() if value}
    lengths, widths = [], []
    for degrees in (0, 8, 23, 45, 61, 98, 147):
        summary = measure(shape.draw(width, degrees)).summary
        for column, value in truth.items():
            assert summary[column] == pytest.approx(value, rel=TOLERANCES[column]), (column, degrees)
        assert (summary["segments"], summary["junctions"]) == (len(shape.curves), len(shape.curves) > 1)
        lengths.append(summary["length_px"])
        widths.append(summary["width_mean_px"])
    assert np.median(lengths) == pytest.approx(shape.length, rel=0.005)
    assert np.median(widths) == pytest.approx(width, rel=0.01)


@pytest.mark.parametrize("width", [1, 2, 5, 8, 31])
def test_a_rectangle_has_its_own_length_and_width(width):
    mask = np.zeros((80, 400), bool)
    mask[20 : 20 + width, :] = True
    summary = measure(mask).summary
    assert summary["length_px"] == pytest.approx(400, abs=2)
    assert summary["width_mean_px"] == pytest.approx(width, abs=0.02)
    assert summary["tortuosity"] == pytest.approx(1)


@pytest.mark.parametrize("angle", [40, 65, 90, 110])
@pytest.mark.parametrize("degrees", [0, 17, 50])
def test_branch_angle(angle, degrees):
    summary = measure(star(180, angle / 2, -angle / 2).draw(9, degrees)).summary
    assert summary["branch_angle_mean_deg"] == pytest.approx(angle, abs=3)
    assert (summary["bifurcations"], summary["crossings"], summary["branch_angle_sd_deg"]) == (1, 0, None)


def test_a_crossing_has_no_branch_angle_and_a_ring_no_tortuosity():
    crossing = measure(SHAPES["crossing of 50°"].draw(7)).summary
    assert (crossing["crossings"], crossing["branch_angle_mean_deg"]) == (1, None)
    ring = measure(SHAPES["ring"].draw(7))
    assert ring.summary["tortuosity"] is ring.segments[0]["tortuosity"] is None
    assert ring.summary["tortuosity_curvature_per_px"] == pytest.approx(1 / 90, rel=0.03)


def test_the_widths_of_a_tapering_vessel():
    y, x = np.mgrid[:200, :900]
    along = (x + 1j * y - (40 + 30j)) * np.exp(-0.15j)
    mask = (along.real > 0) & (along.real < 800) & (np.abs(along.imag) < (5 + along.real / 80) / 2)
    summary = measure(mask).summary
    found = [summary[f"width_{name}_px"] for name in ("p10", "median", "p90", "mean", "sd")]
    assert found == pytest.approx([6, 10, 14, 10, 10 / np.sqrt(12)], abs=0.2)


def test_a_long_spiral_is_one_segment():
    shape = spiral(turns=40, pitch=14)
    summary = measure(shape.draw(5)).summary
    assert shape.length > 70_000
    assert summary["segments"] == 1
    assert summary["length_px"] == pytest.approx(shape.length, rel=0.005)


def test_bumps_pinholes_and_specks_are_not_branches():
    mask = np.zeros((100, 500), np.uint8)
    cv2.line(mask, (30, 30), (470, 70), 1, 13)
    clean = measure(mask).summary
    mask[[41, 52, 53], [150, 270, 270]] = 0
    cv2.circle(mask, (360, 53), 3, 1, -1)
    cv2.ellipse(mask, (100, 80), (4, 3), 20, 0, 360, 1, -1)
    rough = measure(mask).summary
    assert (rough["segments"], rough["junctions"]) == (1, 0)
    assert rough["length_px"] == pytest.approx(clean["length_px"], rel=0.005)


@pytest.mark.parametrize(("gap", "segments"), [(1, 1), (2, 2)])
def test_only_a_one_pixel_gap_in_a_hairline_is_closed(gap, segments):
    mask = np.eye(200, dtype=bool)
    mask[100 : 100 + gap] = False
    assert measure(mask).summary["segments"] == segments


def test_fractal_dimension_of_a_line_a_koch_curve_and_a_mesh():
    curve = np.array([0, 1 + 0j])
    for _ in range(5):
        corners = np.array([0, 1 / 3, 0.5 + 0.5j / np.sqrt(3), 2 / 3])
        curve = np.append(curve[:-1, None] + np.diff(curve)[:, None] * corners, 1)
    koch = np.zeros((700, 2100), np.uint8)
    cv2.polylines(koch, [(2000 * curve + 20 + 20j).view(float).reshape(-1, 2).astype(np.int32)], False, 1)
    mesh = (np.indices((1500, 1500)) % 16 == 0).any(axis=0)
    found = [measure(mask).summary["fractal_dimension"] for mask in (Shape((900 * T + 0j,)).draw(5, 20), koch, mesh)]
    assert found == pytest.approx([1, np.log(4) / np.log(3), 1.9], abs=0.08)
