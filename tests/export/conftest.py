import functools

import pytest

from tfretina.export import export_model


@pytest.fixture(scope="session")
def bundled_export(tmp_path_factory):
    """From a precision to a folder with the bundled model exported in it. The float32 one has a SavedModel too."""

    @functools.cache
    def folder(quantization):
        out = tmp_path_factory.mktemp(quantization)
        export_model(None, out, quantization=quantization, saved_model=quantization == "none")
        return out

    return folder
