"""What all the builders share."""

import abc
import inspect
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath
from filelock import FileLock, Timeout
from tensorflow_datasets.core.dataset_builder import ShardBasedBuilder
from tensorflow_datasets.core.utils import file_utils

from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import LazyExamples
from tfretina.errors import TfretinaError

from .features import from_record, make_features

FIRST_VERSION = tfds.core.Version("1.0.0")
"""What release 0.1.0 prepared. It has no label but `vessels` and `second_observer`."""


class VesselBuilder(ShardBasedBuilder):
    """Stores each photo in a Parquet file of its own, in the publisher's order.

    Parquet is the one TFDS format that serves both `tfds.load` and `tfds.data_source`, and it is written and
    read without TensorFlow. TFDS reads such files whole, so one photo a file keeps memory flat and slices right.
    """

    VERSION = FIRST_VERSION
    RELEASE_NOTES: ClassVar[dict[str, str]] = {"1.0.0": "First release."}
    HOMEPAGE: ClassVar[str | None] = None
    TERMS: ClassVar[str]
    OBSERVER: ClassVar[str]
    """Who drew `vessels`, by the publisher's name for them."""
    LABELS: ClassVar[tuple[str, ...]] = ("vessels",)
    """The kinds of label that the current version stores, and `second_observer` if there is one."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # TFDS derives these from the module's dotted name, which is not its path in an editable install.
        cls.code_path = epath.Path(inspect.getfile(cls))
        cls.pkg_dir_path = cls.code_path.parent

    def __init__(self, *, data_dir: Any = None, file_format: Any = None, **kwargs: Any) -> None:
        # `tfds.data_source` asks for ArrayRecord by default, after which `tfds.load` would fail.
        if file_format and tfds.core.FileFormat(file_format) is tfds.core.FileFormat.ARRAY_RECORD:
            file_format = None
        # TFDS itself reads the variable only when it is imported.
        data_dir = data_dir or os.path.expanduser(os.environ.get("TFDS_DATA_DIR", "")) or None  # noqa: PTH111
        super().__init__(data_dir=data_dir, file_format=file_format, **kwargs)
        if not file_format and not self.info.splits:
            self.info.set_file_format(tfds.core.FileFormat.PARQUET, override=True)

    def _pick_version(self, requested_version: Any) -> tfds.core.Version:
        """Unless one is asked for, the newest that is prepared: the user may no longer have the archives."""
        roots = file_utils.list_data_dirs(self._original_state["data_dir"])
        folders = [file_utils.get_dataset_dir(root, self.name, self.builder_config_name) for root in roots]
        prepared = (each for each in self.versions if any((folder / str(each)).exists() for folder in folders))
        return super()._pick_version(requested_version or next(prepared, None))

    @property
    def labels(self) -> tuple[str, ...]:
        """Those of `LABELS` that this version stores."""
        return self.LABELS if self.version == self.VERSION else ("vessels",)

    def lacking_labels(self) -> list[str]:
        """Those that `open` cannot give, because the prepared copy is of an earlier version."""
        return []

    @abc.abstractmethod
    def split_ids(self) -> dict[str, list[str]]:
        """The photos of each split in order, known before preparing."""

    def _stored_ids(self) -> dict[str, list[str]]:
        """Differs from `split_ids` where an earlier version holds a photo that is no longer used."""
        return self.split_ids()

    @abc.abstractmethod
    def describe_source(self) -> list[str]:
        """Lines that tell a user where the photos come from."""

    @abc.abstractmethod
    def _record(self, id_: str) -> dict[str, Any]: ...

    @property
    def short_name(self) -> str:
        """The name, with the config unless that is the default."""
        is_default = self.builder_config is self.get_default_builder_config()
        return self.name if is_default else f"{self.name}/{self.builder_config_name}"

    def open(self, manual_dir: Path | None = None) -> Dataset:
        """Prepare the set if need be, and give its examples without TensorFlow."""
        if not self.info.splits:
            config = tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
            self.download_and_prepare(download_config=config)
        elif self._incomplete_folders():
            with suppress(Timeout, OSError), self._preparing_alone(timeout=0):
                pass
        stored, splits = self._stored_ids(), {}
        for split, ids in self.split_ids().items():
            splits[split] = LazyExamples({id_: partial(self._load, split, stored[split].index(id_)) for id_ in ids})
        return Dataset(self.short_name, self.TERMS, splits, self.OBSERVER, is_public=True)

    def download_and_prepare(self, **options: Any) -> None:
        config = options.get("download_config")
        if self.version != self.VERSION and config and config.download_mode.overwrite_dataset:
            # TFDS would delete the copy first, and only then find that it cannot make this version.
            raise TfretinaError(f"Version {self.version} cannot be made again. Ask for {self.name}:{self.VERSION}.")
        # A bucket cannot hold a lock, and a prepared copy may be read-only.
        with nullcontext() if "://" in self.data_dir or self.info.splits else self._preparing_alone():
            super().download_and_prepare(**options)
        if not self.info.splits and self.data_path.exists():  # another process has just prepared it
            with self._reporting_damage():
                self.info.read_from_directory(self.data_dir)

    @contextmanager
    def _preparing_alone(self, timeout: float = -1) -> Iterator[None]:
        """Wait for other processes that prepare this set. Any incomplete copy is then a killed one's, and goes."""
        with FileLock(Path(self.data_dir_root, "downloads", f"{self.name}.lock"), timeout):
            for folder in self._incomplete_folders():
                shutil.rmtree(folder, ignore_errors=True)
            yield

    def _incomplete_folders(self) -> list[Path]:
        pattern = "*/incomplete.*" if self.builder_config else "incomplete.*"
        return list(Path(self.data_dir_root, self.name).glob(pattern))

    def _load(self, split: str, index: int) -> Example:
        with self._reporting_damage():
            return from_record(self.as_data_source(split=f"{split}[{index}:{index + 1}]")[0])

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, NotImplementedError) as error:
            raise TfretinaError(
                f"The prepared copy of {self.name} cannot be read ({error}). Delete {self.data_dir} and run again."
            ) from error

    def _log_download_bytes(self) -> None:
        """TFDS would print "Unknown size" four times, on standard output."""

    def _log_download_done(self) -> None:
        """Likewise silent."""

    def _info(self) -> tfds.core.DatasetInfo:
        return self.dataset_info_from_configs(
            features=make_features(self.labels),
            supervised_keys=("image", "vessels"),
            homepage=self.HOMEPAGE,
            license=self.TERMS,
        )

    def _shard_iterators_per_split(self, dl_manager: tfds.download.DownloadManager) -> dict[str, list[Any]]:
        def shard(id_: str) -> Iterator[tuple[str, dict[str, Any]]]:
            yield id_, self._record(id_)

        return {split: [partial(shard, id_) for id_ in ids] for split, ids in self.split_ids().items()}
