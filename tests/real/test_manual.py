"""The manual's commands that need a real agent CLI, a forge or an ntfy server."""

from tests.manual import README, WORK, blocks, reading
from tests.real.forges.pulls import People
from tests.real.ntfy import NtfyServer
from tests.reference import DOCS
from tests.support import commit, git


def test_the_readme_leads_to_a_task_that_the_real_claude_code_lands(rig, repo, home):
    files = WORK["Round totals to cents"]
    reads = [["Read", {"file_path": "totals.py"}]]
    writes = [["Write", {"file_path": name, "content": text}] for name, text in files.items()]
    rig.script("anthropic", {"round": [{"tools": reads}, {"tools": writes}, {"text": "Done."}]})
    with reading(repo, home) as reader:
        reader.save('provider = "claude"\n')
        # The mock model finds its script by this word.
        reader.follow(README, instead=[("Round it,", "Round it #round,"), ("--yes", "--yes --provider claude")])
    assert "loop1 · 1 of 1 landed" in reader.printed, reader.printed
    assert git(repo, "show", "main:totals.py") == files["totals.py"].strip()


def test_the_guide_to_pull_requests_opens_one_for_an_agent_and_one_for_an_issue(github, repo, home):
    page = DOCS / "pull-requests.md"
    with reading(repo, home) as reader:
        reader.use_the_standin()
        # Otherwise the loop gives checks a minute to appear.
        commit(repo, {"LOOP.md": "# Loop: shop\ntier: routine\ngate: make test\nci-required: none\n"})
        github.push()
        github.issue("Round totals to cents", dict(blocks(page))["markdown"])
        reader.follow(page, "sh forge")
    titles = sorted(pull["title"] for pull in People(github).pulls())
    assert titles == ["Add sales tax", "Round totals to cents"], reader.printed


def test_the_guide_to_the_phone_sets_it_up_with_answers(cut_off, repo, home, tmp_path):
    server = NtfyServer(tmp_path)
    try:
        server.start()
        with reading(repo, home) as reader:
            words = [("https://ntfy.example.com", server.url), ("phone", "phone --yes")]
            reader.follow(DOCS / "machines.md", "sh phone", instead=words)
    finally:
        server.close()
    assert "Answers are on." in reader.printed and server.url in reader.config.read_text()
