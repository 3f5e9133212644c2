import pytest

from loopdeck.store.database import Database, StorageError
from loopdeck.store.schema import MIGRATIONS


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a deck?.db"
    db = Database(path)
    db.put("note", "1", "kept")
    db.close()
    return path


def test_an_older_store_is_migrated_with_its_data(path):
    db = Database(path, [*MIGRATIONS, "ALTER TABLE documents ADD COLUMN colour TEXT DEFAULT 'red'"])
    assert tuple(db.execute("SELECT data, colour FROM documents")[0]) == ("kept", "red")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(StorageError):
        Database(path, [*MIGRATIONS, "DELETE FROM documents;", "SELECT nothing FROM nowhere"])
    assert Database(path).get("note", "1") == "kept"


def test_a_store_from_a_newer_version_is_refused_untouched(path):
    Database(path, [*MIGRATIONS, "CREATE TABLE later (x)"]).close()
    before = path.read_bytes()
    with pytest.raises(StorageError, match="newer loopdeck"):
        Database(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_store_is_named_and_left_as_it_is(path, offset):
    data = path.read_bytes()
    damaged = data[:offset] + b"\xff" * 200 + data[offset + 200 :]
    path.write_bytes(damaged)
    with pytest.raises(StorageError, match="is damaged"):
        Database(path)
    assert path.read_bytes() == damaged


def test_a_transaction_on_a_full_disk_is_all_or_nothing(path):
    db = Database(path)
    db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="has room"), db.transaction():
        db.delete("note", "1")
        db.put("note", "2", "x" * 100_000)
    assert db.all("note") == {"1": "kept"}
