from support.workflows import auto, write_workflow

HANGS = """
import threading
handlers = {"hang": lambda params, context: threading.Event().wait()}
"""


def test_a_handler_that_never_returns_does_not_keep_the_command_from_ending(cli, tmp_path):
    (tmp_path / "steps.py").write_text(HANGS)
    steps = {"a": auto(handler="hang", timeout_seconds=1)}
    path = write_workflow(tmp_path, steps, extensions="steps.py")
    assert "timed out" in cli("agent", "--workflow", path, status=1).stderr
