import pytest

from tests.probe.helpers import paddle_process_in


@pytest.fixture(scope="package")
def paddle_process(tmp_path_factory):
    with paddle_process_in(tmp_path_factory.mktemp("paddle")) as process:
        yield process
