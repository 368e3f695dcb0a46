"""What all the builders share."""

import abc
import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath
from filelock import FileLock
from tensorflow_datasets.core.dataset_builder import ShardBasedBuilder

from tfretina.data.example import Dataset, Example
from tfretina.data.example_files import LazyExamples
from tfretina.errors import TfretinaError

from .features import from_record, make_features


class VesselBuilder(ShardBasedBuilder):
    """Stores each photo in a Parquet file of its own, in the publisher's order.

    Parquet is the one TFDS format that serves both `tfds.load` and `tfds.data_source`, and it is written and
    read without TensorFlow. TFDS reads such files whole, so one photo a file keeps memory flat and slices right.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar[dict[str, str]] = {"1.0.0": "First release."}
    HOMEPAGE: ClassVar[str | None] = None
    TERMS: ClassVar[str]
    OBSERVER: ClassVar[str]
    """Who drew `vessels`, by the publisher's name for them."""
    HAS_SECOND_OBSERVER: ClassVar[bool] = False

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

    @abc.abstractmethod
    def split_ids(self) -> dict[str, list[str]]:
        """The photos of each split in their stored order, known before preparing."""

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
            self._prepare_once(manual_dir)
        splits = {
            split: LazyExamples({id_: partial(self._load, split, index) for index, id_ in enumerate(ids)})
            for split, ids in self.split_ids().items()
        }
        return Dataset(self.short_name, self.TERMS, splits, self.OBSERVER)

    def _prepare_once(self, manual_dir: Path | None) -> None:
        """The workers of one training job all start here at the same moment."""
        with FileLock(Path(self.data_dir_root, "downloads", f"{self.name}.lock")):
            config = tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
            self.download_and_prepare(download_config=config)
        if not self.info.splits:
            with self._reporting_damage():
                self.info.read_from_directory(self.data_dir)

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
            features=make_features(second_observer=self.HAS_SECOND_OBSERVER),
            supervised_keys=("image", "vessels"),
            homepage=self.HOMEPAGE,
            license=self.TERMS,
        )

    def _shard_iterators_per_split(self, dl_manager: tfds.download.DownloadManager) -> dict[str, list[Any]]:
        def shard(id_: str) -> Iterator[tuple[str, dict[str, Any]]]:
            yield id_, self._record(id_)

        return {split: [partial(shard, id_) for id_ in ids] for split, ids in self.split_ids().items()}
