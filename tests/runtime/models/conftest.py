import pytest

from support.wires import CHAT, MESSAGES, RESPONSES, named


@pytest.fixture(params=[MESSAGES, RESPONSES, CHAT], ids=named)
def wire(request):
    return request.param
