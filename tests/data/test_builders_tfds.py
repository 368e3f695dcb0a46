"""TFDS's own test of a builder, on generated files."""

import tempfile
from functools import partial
from pathlib import Path
from typing import ClassVar
from unittest import mock

import tensorflow_datasets as tfds
from fake_sets import SHAPE, write_published

from tfretina.data.synthetic import generate
from tfretina.datasets_tfds import BUILDERS


class GeneratedFiles:
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.EXAMPLE_DIR = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.enterClassContext(mock.patch.object(cls.DATASET_CLASS, "SHAPE", SHAPE))
        write_published(cls.DATASET_CLASS, Path(cls.EXAMPLE_DIR))

    def test_documented(self):
        info = self.builder.info
        assert info.description and "doi" in info.citation and info.homepage.startswith("http")
        assert info.redistribution_info.license == self.DATASET_CLASS.TERMS


class TestDrive(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["drive"]
    SPLITS: ClassVar = {"train": 20, "test": 20}


class TestStare(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["stare"]
    BUILDER_CONFIG_NAMES_TO_TEST = ("loo_im0044",)
    SPLITS: ClassVar = {"train": 19, "test": 1}


class TestChaseDb1(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["chase_db1"]
    BUILDER_CONFIG_NAMES_TO_TEST = ("8_20",)
    SPLITS: ClassVar = {"train": 8, "test": 20}


class TestHrf(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["hrf"]
    BUILDER_CONFIG_NAMES_TO_TEST = ("bscn",)
    SPLITS: ClassVar = {"train": 36, "test": 9}


class TestIostar(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["iostar"]
    SPLITS: ClassVar = {"train": 20, "test": 10}


class TestFives(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["fives"]
    SPLITS: ClassVar = {"train": 599, "test": 200}


class TestRite(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["rite"]
    SPLITS: ClassVar = {"train": 20, "test": 20}


class TestHrfAv(GeneratedFiles, tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["hrf_av"]
    BUILDER_CONFIG_NAMES_TO_TEST = ("default",)
    SPLITS: ClassVar = {"train": 15, "test": 30}


class TestSynthetic(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BUILDERS["synthetic"]
    EXAMPLE_DIR = Path(__file__).parent  # required, though nothing is read
    SPLITS: ClassVar = {"train": 24, "test": 8}

    def setUp(self):
        super().setUp()
        small = partial(generate, size=128)
        self.enter_context(mock.patch(f"{self.DATASET_CLASS.__module__}.generate", small))
