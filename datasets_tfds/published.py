"""The builder of a set that someone has published: find or download its files, check them, store them."""

import abc
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.checksums import UrlInfo, load_url_infos
from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError

from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import ExampleFiles, bullet_list, size_text
from tfretina.errors import TfretinaError

from .builder import VesselBuilder
from .features import to_record
from .search import FileSearch, rar_command

_PATH_FIELDS = ("photo", "vessels", "fov", "second_observer")


@dataclass(frozen=True)
class Archive:
    name: str
    url: str | None = None


class Sha256Only(UrlInfo):
    """A line of checksums.tsv whose size is not published, and is written there as 0."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UrlInfo) and self.checksum == other.checksum


@dataclass(eq=False)
class SplitConfig(tfds.core.BuilderConfig):
    test_ids: tuple[str, ...] = ()
    """The other photos are for training."""


def manual_instructions(homepage: str, archives: tuple[Archive, ...]) -> str:
    return (
        f"Get {', '.join(archive.name for archive in archives)} from {homepage} into a folder, packed or "
        "unpacked, and give that as --manual-dir (in TFDS, as DownloadConfig.manual_dir)."
    )


class PublishedBuilder(VesselBuilder):
    ARCHIVES: ClassVar[tuple[Archive, ...]]
    SHAPE: ClassVar[tuple[int, int] | None]
    """Height and width of the photos. A resized copy gives other scores, so it is refused."""
    TEST_IDS: ClassVar[tuple[str, ...]]
    """The test split of a set without configs."""
    WITHHELD: ClassVar[tuple[Path, ...]] = ()
    """Folders that may be absent, though only as a whole."""
    NAMED_FOLDERS: ClassVar[tuple[str, ...]] = ()
    """Folders whose files have names that other sets and tools use too. They count only in a folder of that name."""
    MANUAL_FOLDERS: ClassVar[tuple[Path, ...]] = ()
    """Folders that the user must fetch, in a set whose other files download themselves."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (checksums := cls.pkg_dir_path / "checksums.tsv").exists():
            cls.url_infos = {url: Sha256Only(**info.asdict()) for url, info in load_url_infos(checksums).items()}

    @classmethod
    @abc.abstractmethod
    def published_files(cls) -> list[ExampleFiles]:
        """Every photo, in order, with the paths that it has in the publisher's archives."""

    @classmethod
    def published_paths(cls) -> list[Path]:
        return [path for files in cls.published_files() for path in _paths(files)]

    def split_ids(self) -> dict[str, list[str]]:
        test_ids = list(self.builder_config.test_ids if self.builder_config else self.TEST_IDS)
        return {"train": [id_ for id_ in self._published if id_ not in test_ids], "test": test_ids}

    def describe_source(self) -> list[str]:
        urls = [archive.url for archive in self.ARCHIVES if archive.url]
        manual = f"get it from {self.HOMEPAGE} and give its folder as --manual-dir"
        if urls and self.MANUAL_FOLDERS:
            return [manual, "the photos download themselves, unless they are there too:", *urls]
        return ["downloads itself, unless it is in --manual-dir:", *urls] if urls else [manual]

    def lacking_labels(self) -> list[str]:
        return [name for name in self.LABELS if name not in self.labels]

    def open(self, manual_dir: Path | None = None) -> Dataset:
        """A copy of an earlier version serves, unless the manual folder has labels that it lacks."""
        if manual_dir and self.lacking_labels() and self._has_new_labels(Path(manual_dir)):
            current = type(self)(data_dir=self.data_dir_root, config=self.builder_config, version=self.VERSION)
            return current.open(manual_dir)
        return super().open(manual_dir)

    def _has_new_labels(self, manual_dir: Path) -> bool:
        with tempfile.TemporaryDirectory() as unpacked:
            search = FileSearch(self.published_files()[0].maps.values(), (), Path(unpacked))
            search.look_in(manual_dir)
        return bool(search.found)

    @cached_property
    def _published(self) -> dict[str, ExampleFiles]:
        return {files.id: files for files in self.published_files()}

    def _download_and_prepare(self, dl_manager: tfds.download.DownloadManager, download_config: Any) -> None:
        manual_dir = Path(download_config.manual_dir or self._manual_dir_of(dl_manager)).expanduser()
        with tempfile.TemporaryDirectory(prefix="unpacked-", dir=self.data_dir) as unpacked:
            self._found = self._find(manual_dir, dl_manager, Path(unpacked))
            super()._download_and_prepare(dl_manager, download_config)

    @staticmethod
    def _manual_dir_of(dl_manager: tfds.download.DownloadManager) -> Path:
        try:
            return Path(dl_manager.manual_dir)
        except AssertionError:  # TFDS's way to say that the folder is missing or empty
            return Path(dl_manager.download_dir, "manual")

    def _find(self, manual_dir: Path, dl_manager: Any, unpacked: Path) -> dict[Path, Path]:
        wanted = self.published_paths()
        search = FileSearch(wanted, [archive.name for archive in self.ARCHIVES], unpacked, self.NAMED_FOLDERS)
        search.look_in(manual_dir)
        archives = [archive for archive in self.ARCHIVES if archive.url]
        lacks_only_downloads = search.found.keys() == {path for path in wanted if path.parent in self.MANUAL_FOLDERS}
        if not (archives and lacks_only_downloads) or search.archives_seen & {each.name.lower() for each in archives}:
            self._check_complete(search, str(manual_dir))
            return search.found
        downloads = [self._download(archive, dl_manager) for archive in archives]
        for archive, path in zip(archives, downloads, strict=True):
            search.unpack(path, archive.name)
        try:
            self._check_complete(search, "the download")
        except TfretinaError:
            # Without a checksum, TFDS would keep answering with the same wrong file.
            for path in () if self.url_infos else downloads:
                path.unlink()
                path.with_name(path.name + ".INFO").unlink(missing_ok=True)
            raise
        return search.found

    def _download(self, archive: Archive, dl_manager: tfds.download.DownloadManager) -> Path:
        if archive.name.endswith(".rar"):
            rar_command()  # fails before the long download, not after it
        try:
            return Path(dl_manager.download(archive.url))
        except NonMatchingChecksumError:
            problem = "it gave another file than the one with the known SHA-256"
        except (OSError, tfds.download.DownloadError) as error:
            problem = str(error).rstrip(".")
        raise TfretinaError(f"Cannot download {archive.url}: {problem}. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")

    def _check_complete(self, search: FileSearch, place: str) -> None:
        if search.conflicts:
            raise TfretinaError(next(iter(search.conflicts.values())))
        withheld = set(self.WITHHELD) - {path.parent for path in search.found}
        missing = [p for p in self.published_paths() if p not in search.found and p.parent not in withheld]
        if not missing:
            return
        state = "incomplete in" if search.found else "not prepared, and its files are not in"
        raise TfretinaError(
            f"{self.name} is {state} {place}. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}"
            + "".join(f"\n{problem}" for problem in search.unreadable)
            + f"\nMissing files:{bullet_list((p.as_posix() for p in missing), 40 if search.found else 3)}"
        )

    def _record(self, id_: str) -> dict[str, Any]:
        published = self._published[id_]
        found: dict[str, Any] = {field: self._found.get(getattr(published, field)) for field in _PATH_FIELDS}
        maps = {name: self._found[path] for name, path in published.maps.items() if path in self._found}
        files = replace(published, **found, maps=maps)
        example = self._read(files)
        if self.SHAPE and example.fov.shape != self.SHAPE:
            raise TfretinaError(
                f"{published.photo.name} is {size_text(example.fov.shape)}, but the photos of {self.name} are "
                f"{size_text(self.SHAPE)}. Use the publisher's files, or give this copy's folder as the dataset."
            )
        # No retina is without vessels: an empty label is a placeholder or the publisher's slip.
        if example.vessels is not None and not example.vessels.any():
            example = replace(example, vessels=None)
        return to_record(example, self.labels, files.photo.read_bytes())

    def _read(self, files: ExampleFiles) -> Example:
        return files.load()


def _paths(files: ExampleFiles) -> list[Path]:
    return [path for field in _PATH_FIELDS if (path := getattr(files, field))] + list(files.maps.values())
