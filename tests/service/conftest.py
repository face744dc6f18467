import pytest

from tests.service.running import copy_programs, export_model


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    export_model(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture
def programs(model_folder, in_own_folder):
    copy_programs(model_folder)
