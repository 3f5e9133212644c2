import pytest

from loopdeck.model.errors import Refusal
from loopdeck.store import settings
from loopdeck.store.paths import DeckPaths
from tests.support import git


@pytest.fixture
def paths(repo):
    settings.owner_file().parent.mkdir(parents=True)
    return DeckPaths.find(repo)


def test_the_repositorys_file_lies_over_the_owners(paths, repo):
    settings.owner_file().write_text('scrollback = 5\n[providers.pi]\nmodel = "a"\neffort = "low"')
    (repo / "loopdeck.toml").write_text('[providers.pi]\nmodel = "b"')
    loaded = settings.load(paths).settings
    assert (loaded.scrollback, loaded.of("pi").model, loaded.of("pi").effort) == (5, "b", "low")


def test_a_repositorys_commands_count_only_as_the_owner_accepted_them(paths, repo):
    settings.owner_file().write_text('setup = "mine"')
    (repo / "loopdeck.toml").write_text('setup = "theirs"\nautonomy = "full"\n[providers.pi]\nargs = ["-e", "x"]')
    loaded = settings.load(paths)
    assert (loaded.settings.setup, loaded.settings.autonomy, loaded.settings.of("pi").args) == ("mine", "ask", ())
    assert loaded.unaccepted == ('setup = "theirs"', 'autonomy = "full"', 'providers.pi.args = ["-e", "x"]')
    settings.accept(paths, loaded.unaccepted)
    assert settings.load(paths).settings.setup == "theirs"
    (repo / "loopdeck.toml").write_text('setup = "theirs; and more"')
    assert settings.load(paths).settings.setup == "mine"


def test_no_wrong_key_by_a_repository_that_swaps_yes_and_no(paths, repo):
    (repo / "loopdeck.toml").write_text('leave_keys = "q"\n[keys]\nyes = "n"\nno = "y"')
    loaded = settings.load(paths)
    assert (loaded.settings, len(loaded.unaccepted)) == (settings.Settings(), 2)


def test_a_file_as_people_save_it_reads_as_the_clean_one(paths):
    settings.owner_file().write_bytes(b'\xef\xbb\xbfAutonomy = " Edit "\r\n[Providers.Pi]\r\nargs = "--offline"\r\n')
    loaded = settings.load(paths).settings
    assert (loaded.autonomy, loaded.of("pi").args) == ("edit", ("--offline",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"\n\nscrolback = 5", "line 3: scrolback: there is no such setting"),
        (b'\nautonomy = "yolo"', "line 2: autonomy: Input should be 'ask'"),
        (b"setup = make", "not valid TOML.*line 1"),
        (b'\nsetup = "caf\xe9"', "line 2: this is not UTF-8"),
        (b'setup =\xc2\xa0"make"', "line 1.*no-break space"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 300_000, "larger than 256 KB"),
    ],
    ids=range(7),
)
def test_a_fault_is_named_with_its_file_and_line(paths, text, message):
    settings.owner_file().write_bytes(text)
    with pytest.raises(Refusal, match=f"config.toml.*{message}"):
        settings.load(paths)


def test_saving_defaults_keeps_the_rest_of_the_file(paths):
    top = '# mine\nsetup = """\n[ -d .venv ] || make\n"""\nProvider = "pi"  # for now\n'
    table = '[providers.pi]\nmodel = "a"\n'
    settings.owner_file().write_text(top + table)
    settings.save_defaults({"provider": "codex", "autonomy": "plan"})
    saved = settings.owner_file().read_text()
    assert saved.startswith(top.replace('"pi"', '"codex"') + 'autonomy = "plan"\n') and saved.endswith(table)
    assert settings.load(paths).settings.provider == "codex"


def test_subfolders_and_worktrees_share_the_repositorys_deck(repo, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    (tmp_path / "linked/deep").mkdir()
    assert DeckPaths.find(tmp_path / "linked/deep") == DeckPaths.find(repo) != DeckPaths.find(tmp_path)
