"""Which photos of a folder show one person, going by their subfolders and names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from statistics import median

from tfretina.data.naming import words

_EYE = re.compile(r"(?:^|(?<=[\d ]))(?:left|right|o[dsi]|[lr]e?)(?: eye)?(?= |$)|(?:^|(?<= ))(?:o[dsi])(?=\d)")
_GROUP_WORDS = """
    amd armd cataract control diabetic disease diseased dme dr glaucoma healthy hypertensive mild moderate myopia normal
    abnormal npdr pdr proliferative retinopathy rop severe class grade good poor bad gradable ungradable
    camera cam device scanner canon centervue eidon heidelberg kowa nidek optomed optos remidio topcon zeiss
    batch cohort site
"""
_GROUP = re.compile(rf"\b(?:{'|'.join(_GROUP_WORDS.split())})s?(?![a-z])")
_USUAL_MOST_PHOTOS = 12
"""Of one person."""


def find_subjects(photos: Sequence[PurePosixPath]) -> list[str]:
    """For each path, which has no suffix, the patient's folder or else the name before the eye. Empty if unknown.

    In doubt, photos count as one person's: that makes the held-out part coarser, but never leaks.
    """
    folders = dict(_patient_folders(set(photos), 0))
    eyes = {photo: _around_eye(photo) for photo in photos if photo not in folders}
    counts = Counter(eye[0] for eye in eyes.values() if eye)

    def subject(photo: PurePosixPath) -> str:
        if photo in folders:
            return folders[photo]
        if not (eye := eyes[photo]):
            return ""
        before, after = eye
        # `IMG_L_001` and `IMG_R_002` are not one person's.
        is_prefix = _too_many(counts[before], len(counts)) or (len(counts) == 1 and not re.search(r"\d", before))
        return (f"{before} {after}".strip() if is_prefix or not before else before).replace(" ", "_")

    return [subject(photo) or (photo.parent.name if eyes[photo] else "") for photo in photos]


def _patient_folders(photos: Collection[PurePosixPath], level: int) -> Iterator[tuple[PurePosixPath, str]]:
    """The highest level of folders that are neither shared by all photos nor cameras, diseases or eyes."""
    deep = [photo for photo in photos if len(photo.parts) > level + 1]
    if not deep:
        return
    members: dict[str, set[str]] = defaultdict(set)
    for photo in deep:
        members[photo.parts[level]].add(photo.parts[level + 1])
    is_shared = len(members) == 1 and len(deep) == len(photos)
    are_groups = 2 * sum(map(_names_group, members)) >= len(members)
    if is_shared or are_groups or _too_many(median(map(len, members.values())), len(members)):
        yield from _patient_folders(deep, level + 1)
    else:
        yield from ((photo, photo.parts[level]) for photo in deep)


def _too_many(photos_each: float, people: int) -> bool:
    """A cohort has many people with few photos each. A few names with many photos each are something else."""
    return photos_each > max(_USUAL_MOST_PHOTOS, people)


def _names_group(folder: str) -> bool:
    name = " ".join(words(folder))
    return bool(_GROUP.search(name) or _EYE.fullmatch(name))


def _around_eye(photo: PurePosixPath) -> tuple[str, str] | None:
    """The name before and after the eye. In a folder such as `left`, all of it comes before."""
    name = " ".join(words(photo.name))
    if eye := _EYE.search(name):
        return name[: eye.start()].strip(), name[eye.end() :].strip()
    return (name, "") if _EYE.fullmatch(" ".join(words(photo.parent.name))) else None
