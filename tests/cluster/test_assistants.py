import pytest

from support.contract import play_the_job


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_job_under_a_required_check(cli, url, transport, mode):
    play_the_job(cli, transport, mode)
