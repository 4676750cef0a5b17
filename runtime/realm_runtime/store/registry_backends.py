"""Where registrations are kept: a file each with SQLite, a row each with PostgreSQL."""

from pathlib import Path
from typing import Protocol

from realm_runtime.store.database import Database
from realm_runtime.system.files import replace_file


class RegistryBackend(Protocol):
    """A missing entry raises FileNotFoundError."""

    def ids(self) -> list[str]: ...

    def read(self, workflow_id: str) -> bytes: ...

    def write(self, workflow_id: str, text: str) -> None: ...

    def delete(self, workflow_id: str) -> None: ...


class FileBackend:
    """`<id>.json` in a folder. Deleting the file unregisters the workflow."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def ids(self) -> list[str]:
        return [path.stem for path in self._folder.glob("*.json")]

    def read(self, workflow_id: str) -> bytes:
        return (self._folder / f"{workflow_id}.json").read_bytes()

    def write(self, workflow_id: str, text: str) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        replace_file(self._folder / f"{workflow_id}.json", text.encode(), 0o600)

    def delete(self, workflow_id: str) -> None:
        (self._folder / f"{workflow_id}.json").unlink()


class TableBackend:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ids(self) -> list[str]:
        return [id for (id,) in self._database.query("SELECT id FROM workflows")]

    def read(self, workflow_id: str) -> bytes:
        for (text,) in self._database.query(
            "SELECT text FROM workflows WHERE id = ?", [workflow_id]
        ):
            return str(text).encode()
        raise FileNotFoundError

    def write(self, workflow_id: str, text: str) -> None:
        sql = "INSERT INTO workflows VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET text = ?"
        with self._database.transaction(lock=workflow_id):
            self._database.query(sql, [workflow_id, text, text])

    def delete(self, workflow_id: str) -> None:
        with self._database.transaction(lock=workflow_id):
            if not self._database.query(
                "DELETE FROM workflows WHERE id = ? RETURNING 1", [workflow_id]
            ):
                raise FileNotFoundError
