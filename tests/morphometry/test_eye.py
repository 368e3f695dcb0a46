"""CRAE, CRVE, the arcades and the zones, on drawn eyes whose answers are known."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from tfretina import TfretinaError, measure
from tfretina.cli import main
from tfretina.imaging.writing import write_image
from tfretina.morphometry import ALL_COLUMNS, trace
from tfretina.morphometry.trunks import _knudtson

SIDE, RADIUS = 700, 60
PIXELS = np.add.outer(1j * np.arange(SIDE), np.arange(SIDE))
MIDDLE = 349.3 + 350.4j
FIELD = np.abs(PIXELS - MIDDLE) < 345
ARTERIES = dict(zip(range(5, 360, 45), [12, 7, 9, 4, 10, 6, 8, 5], strict=True))
VEINS = dict(zip(range(27, 360, 45), [8, 15, 5, 12, 10, 14, 6, 9], strict=True))


def bar(start, degrees, width, length=900):
    along = (PIXELS - start) * np.exp(-1j * np.radians(degrees))
    return (along.real > 0) & (along.real < length) & (np.abs(along.imag) < width / 2)


def eye(turn=0, centre=MIDDLE, arteries=ARTERIES, veins=VEINS):
    """Spokes, by direction and width, that meet in the disc."""
    classes = [np.any([bar(centre, at + turn, width) for at, width in each.items()], 0) for each in (arteries, veins)]
    disc = (np.abs(PIXELS - centre) < RADIUS) & FIELD
    return {"mask": classes[0] | classes[1], "fov": FIELD, "arteries": classes[0], "veins": classes[1], "disc": disc}


def knudtson_of_six(widths, branching):
    a, b, c, d, e, f = sorted(widths)[-6:]
    low, middle, high = sorted(branching * np.hypot(*pair) for pair in ((a, f), (b, e), (c, d)))
    return branching * np.hypot(branching * np.hypot(low, high), middle)


CRAE, CRVE = knudtson_of_six(ARTERIES.values(), 0.88), knudtson_of_six(VEINS.values(), 0.95)


def test_knudtsons_formula_by_hand():
    assert _knudtson(np.array([3.0, 4]), 0.88) == pytest.approx(4.4)
    assert _knudtson(np.array([4.0, 3, 3.5]), 1) == pytest.approx(np.hypot(5, 3.5))


@pytest.mark.parametrize("turn", [0, 4, 10, 18, 31, 40, 63, 112, 200])
def test_the_equivalents_of_spokes_at_any_rotation(turn):
    result = measure(**eye(turn), microns_per_pixel=12)
    found = result.summary
    assert [found["crae_px"], found["crve_px"]] == pytest.approx([CRAE, CRVE], rel=0.005)
    assert found["avr"] == pytest.approx(found["crae_px"] / found["crve_px"])
    assert [found["crae_um"], found["crae_dd"]] == pytest.approx(
        [12 * found["crae_px"], found["crae_px"] / 120], rel=0.003
    )
    assert [found[f"ring_{name}"] for name in ("artery_count", "vein_count", "usable_share")] == [8, 8, 1]
    assert (result.warning, found["crae_temporal_px"]) == ("", None)
    assert found["artery_width_median_px"] < found["vein_width_median_px"]
    assert set(found) < set(ALL_COLUMNS)


def test_an_artery_that_touches_a_vein_keeps_its_width():
    parts = eye()
    parts["veins"] = eye(veins={at: width for at, width in VEINS.items() if at != 27})["veins"]
    parts["veins"] |= bar(MIDDLE + 10j * np.exp(1j * np.radians(5)), 5, 8) & ~parts["arteries"]
    found = measure(**parts | {"mask": parts["arteries"] | parts["veins"]}).summary
    assert [found["crae_px"], found["crve_px"]] == pytest.approx([CRAE, CRVE], rel=0.02)


def test_a_vessel_of_doubtful_class_moves_the_equivalents_gradually():
    def with_widest_artery_at(probability):
        parts, doubtful = eye(), bar(MIDDLE, 5, ARTERIES[5])
        artery = np.where(doubtful, probability, 255 * parts["arteries"]).astype(np.uint8)
        parts |= {"arteries": parts["mask"] & (artery > 127), "veins": parts["mask"] & (artery <= 127)}
        return [measure(**parts, artery_probability=each).summary["avr"] for each in (None, artery)]

    by_class, by_chance = np.transpose([with_widest_artery_at(each) for each in (0, 64, 127, 128, 192, 255)])
    assert by_chance[[0, -1]] == pytest.approx(by_class[[0, -1]], rel=0.002)
    assert 0 < np.diff(by_chance).min() < np.diff(by_chance).max() < 0.4 * np.ptp(by_class)
    with pytest.raises(TfretinaError, match="artery probability must be uint8"):
        measure(**eye(), artery_probability=np.zeros((SIDE, SIDE)))


def photo_of(parts, blur):
    """Vessels darken by the length of blood that the light passes, and the mask grows with the blur."""
    depth = sum(
        np.sqrt(np.maximum(1 - (2 * along.imag / width) ** 2, 0)) * (along.real > 0)
        for at, width in (ARTERIES | VEINS).items()
        for along in [(PIXELS - MIDDLE) * np.exp(-1j * np.radians(at + 7))]
    )
    photo = cv2.GaussianBlur(120 - 40 * depth.clip(0, 1), (0, 0), blur).astype(np.uint8)
    return parts | {"photo": np.dstack([photo] * 3)}


def test_widths_from_the_photo_do_not_follow_a_mask_that_grows():
    sharp = photo_of(eye(7), blur=0.8)
    wider = ({at: width + 1 for at, width in each.items()} for each in (ARTERIES, VEINS))
    blurred = photo_of(eye(7, MIDDLE, *wider), blur=1.5)
    before, after, by_mask = (measure(**each).summary for each in (sharp, blurred, blurred | {"photo": None}))
    assert by_mask["crae_px"] > 1.09 * CRAE
    for column in ("crae_px", "crve_px"):
        assert after[column] == pytest.approx(before[column], rel=0.04)


def test_a_photo_that_shows_no_vessel_leaves_the_masks_widths():
    assert measure(**eye(), photo=np.zeros((SIDE, SIDE, 3), np.uint8)) == measure(**eye())
    with pytest.raises(TfretinaError, match="must be uint8 RGB"):
        measure(**eye(), photo=np.zeros((SIDE, SIDE)))


def test_too_few_vessels_give_a_warning_and_then_no_figure():
    result = measure(**eye(arteries={10: 9, 100: 8, 190: 7, 280: 6}, veins={50: 12, 230: 11}))
    assert (result.summary["crae_px"] > 9, result.summary["crve_px"], result.summary["avr"]) == (True, None, None)
    assert "CRAE needs six vessels, and 4 were found" in result.warning


@pytest.mark.parametrize("fovea", [None, (340, 350)])
def test_a_disc_at_the_edge_has_temporal_figures(fovea):
    result = measure(**eye(centre=40 + 350j, arteries={-35: 10, 30: 9, 5: 4}, veins={-55: 13, 50: 12}), fovea=fovea)
    found = result.summary
    assert [found["disc_x_px"], found["disc_y_px"], found["disc_diameter_px"]] == pytest.approx([40, 350, 120], abs=1.5)
    assert (found["crae_px"] is None) == (found["ring_usable_share"] < 0.5)
    assert all(words in result.warning for words in ("cut off", "of the ring round the disc is usable"))
    expected = [0.88 * np.hypot(10, 9), 0.95 * np.hypot(13, 12)]
    assert [found["crae_temporal_px"], found["crve_temporal_px"]] == pytest.approx(expected, rel=0.02)
    angles = [found[f"{name}arcade_angle_deg"] for name in ("", "artery_", "vein_")]
    assert angles == (pytest.approx([105, 65, 105], abs=1) if fovea else [None] * 3)
    assert found["disc_fovea_distance_dd"] == (fovea and pytest.approx(2.5, rel=0.02))


def test_zones_come_on_request():
    found = measure(**eye(), fovea=(349, 630), zones=True).summary
    assert found["zone_b_length_dd"] == pytest.approx(16 / 2, rel=0.02)
    assert found["zone_c_artery_length_dd"] == pytest.approx(8 * 1.5, rel=0.02)
    assert found["zone_b_vein_width_mean_dd"] == pytest.approx(np.mean(list(VEINS.values())) / 120, rel=0.02)
    assert found["zone_b_density"] == pytest.approx(140 * RADIUS / (5 * np.pi * RADIUS**2), rel=0.02)
    assert found["zone_c_usable_share"] == pytest.approx(1, abs=0.01)
    assert 0.5 < found["macula_usable_share"] < 0.75
    assert list(found) == list(ALL_COLUMNS)


@pytest.mark.parametrize("turn", [0, 100, 215])
def test_the_disc_tells_the_branches_from_the_trunk(turn):
    """The smallest angle of this fork, 100°, lies between the trunk and a branch."""
    fork = MIDDLE + 200 * np.exp(1j * np.radians(turn))
    mask = np.any([bar(fork, turn + at, 8, 120) for at in (180, 80, -45)], 0) | (np.abs(PIXELS - fork) < 4)
    assert measure(mask, FIELD).summary["branch_angle_mean_deg"] == pytest.approx(100, abs=3)
    assert measure(mask, FIELD, disc=eye()["disc"]).summary["branch_angle_mean_deg"] == pytest.approx(125, abs=3)


@pytest.mark.parametrize(("disc", "warning"), [(FIELD & False, "not in view"), (FIELD, "fits no disc")])
def test_without_a_real_disc_nothing_rests_on_it(disc, warning):
    result = measure(**eye() | {"disc": disc})
    assert warning in result.warning
    assert [result.summary[name] for name in ("crae_px", "length_dd", "disc_x_px")] == [None] * 3
    assert result.summary["artery_length_px"] > 0


def test_only_the_usable_part_is_measured():
    """The part has two pieces, and a hole that hides the widest artery in the ring."""
    parts, bearings = eye(), np.angle(PIXELS - MIDDLE, deg=True)
    usable = ~((np.abs(bearings - 5) < 9) & (np.abs(np.abs(PIXELS - MIDDLE) - 150) < 50))
    usable &= np.abs(PIXELS.imag - 600) > 20
    whole, result = measure(**parts).summary, measure(**parts, usable=usable, zones=True)
    found = result.summary
    assert found["density"] == parts["mask"][usable & FIELD].mean()
    assert found["vein_density"] == parts["veins"][usable & FIELD].mean()
    assert found["artery_length_px"] < whole["artery_length_px"] - 100
    assert found["fov_diameter_px"] == whole["fov_diameter_px"]
    assert found["length_relative"] == pytest.approx(found["length_px"] / whole["fov_diameter_px"])
    assert [found["ring_usable_share"], found["zone_b_usable_share"]] == pytest.approx([0.95, 0.95], abs=0.005)
    assert (found["ring_artery_count"], found["crve_px"]) == (7, pytest.approx(whole["crve_px"]))
    assert found["crae_px"] == pytest.approx(knudtson_of_six(sorted(ARTERIES.values())[:-1], 0.88), rel=0.02)
    assert measure(**parts, usable=FIELD | True).summary == pytest.approx(whole)


def test_an_unusable_side_is_not_taken_for_the_nasal_one():
    parts = eye(centre=480 + 350j) | {"fov": FIELD | True}
    assert measure(**parts | {"fov": PIXELS.real < 560}).summary["crae_temporal_px"]
    assert measure(**parts, usable=PIXELS.real < 560).summary["crae_temporal_px"] is None


def test_nothing_usable_gives_no_figures():
    result = measure(**eye(), fovea=(349, 630), usable=FIELD & False, zones=True)
    assert "no vessels" in result.warning
    filled = {name for name, value in result.summary.items() if value}
    assert {name for name in filled if not name.startswith("disc_")} == {"fov_diameter_px"}


def test_a_traced_tree_stands_for_its_mask_and_field():
    parts = eye()
    expected, tree = measure(**parts), trace(parts.pop("mask"), parts.pop("fov"))
    assert measure(tree, **parts) == expected
    with pytest.raises(TfretinaError, match="Leave `fov` out"):
        measure(tree, FIELD)


def test_masks_of_other_sizes_are_refused():
    with pytest.raises(TfretinaError, match="disc mask 700x699"):
        measure(**eye() | {"disc": FIELD[1:]})


def test_the_command_takes_any_tools_maps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = eye(11)
    arteries, veins = parts["arteries"] & FIELD, parts["veins"] & FIELD
    for name in ("a", "b"):
        write_image(Path(f"av/{name}.png"), np.dstack([arteries & ~veins, arteries & veins, veins & ~arteries]) * 1.0)
    write_image(Path("discs/a_mask.png"), parts["disc"])
    Path("points.csv").write_text("image,fovea_x,fovea_y\na.jpg,650,350\n")

    def rows(options):
        result = CliRunner().invoke(main, f"measure av {options} -o t.csv", catch_exceptions=False)
        return result.exit_code, list(csv.DictReader(Path("t.csv").read_text().splitlines()))

    assert "avr" not in rows("")[1][0]
    status, (first, second) = rows("--av --disc discs --points points.csv --zones")
    assert [float(first["crae_px"]), float(first["crve_px"])] == pytest.approx([CRAE, CRVE], rel=0.02)
    assert float(first["disc_fovea_distance_px"]) == pytest.approx(300.7, abs=0.2)
    assert (status, second["status"], "named after this mask" in second["reason"]) == (1, "failed", True)
    write_image(Path("usable/a.png"), PIXELS.real > MIDDLE.real)
    assert float(rows("--av --disc discs --usable usable")[1][0]["ring_usable_share"]) == pytest.approx(0.5, abs=0.01)
    assert rows("--zones")[0] == rows("--disc discs/a_mask.png")[0] == 2
