import pytest_asyncio
import pytest_lsp
from lsprotocol import types as lsp

from support.cli import REALM
from support.editor import Editor


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=[*REALM, "lsp"]),
    scope="module",
    params=["utf-16", "utf-8"],
)
async def client(lsp_client: pytest_lsp.LanguageClient, request):
    abilities = pytest_lsp.client_capabilities(
        "neovim" if request.param == "utf-8" else "visual-studio-code"
    )
    abilities.general.position_encodings = [request.param]
    abilities.workspace.did_change_watched_files = None
    began = await lsp_client.initialize_session(lsp.InitializeParams(abilities))
    assert began.capabilities.position_encoding == request.param
    yield
    await lsp_client.shutdown_session()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(client, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    editor = Editor(client, tmp_path, client.capabilities.general.position_encodings[0])
    yield editor
    for name in list(editor.texts):
        editor.close(name)
    assert editor.client.messages == []
