"""What people and CI do with pull requests, in the same words for Gitea and for the mock of GitHub."""

import subprocess
import threading

from tests.real.forges.github.pull_routes import add_check_run
from tests.real.forges.site import OWNER, REQUIRED_CHECK, WRITER
from tests.support import commit, git, wait_until


class People:
    def __init__(self, site):
        self.site, self.is_github = site, site.kind == "github"
        self.clone, self._lock = site.repo.parent / "colleague", threading.Lock()
        url = str(site.bare) if self.is_github else site.url.replace("//", f"//{WRITER}:{site.server.tokens[WRITER]}@")
        git(site.repo.parent, "clone", "-q", url, "colleague")
        # Gitea takes a repository for empty until it has worked through its first push.
        wait_until(lambda: site.call("GET", f"{site.path}/pulls")[0] == 200)

    def pulls(self, state="all"):
        return sorted(self.site.api("GET", f"/pulls?state={state}"), key=lambda pull: pull["number"])

    def pull(self, number):
        return self.site.api("GET", f"/pulls/{number}")

    def titled(self, words):
        return next((pull for pull in self.pulls() if words in pull["title"]), None)

    def git(self, *args):
        """In the colleague's clone, freshly fetched."""
        with self._lock:
            git(self.clone, "fetch", "-q", "origin")
            return git(self.clone, *args)

    def files(self, revision="origin/main"):
        return self.git("ls-tree", "-r", "--name-only", revision).split("\n")

    def push(self, branch, files, subject="A colleague's commit"):
        self.git("checkout", "-q", "--detach", f"origin/{branch}")
        made = commit(self.clone, files, subject)
        self.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return made

    def check(self, sha, passes=True, log="", name=REQUIRED_CHECK):
        state = "success" if passes else "failure"
        if self.is_github:
            add_check_run(self.site, sha, name, state, f"{log}\n##[error]Exit code 1.\nCleaning up" if log else "")
        else:
            self.site.api("POST", f"/statuses/{sha}", {"context": name, "state": state, "description": log})

    def review(self, number, verdict, text="", *, on=None, by=WRITER):
        """`verdict` is APPROVE, REQUEST_CHANGES or COMMENT. `on` is a path and a comment on its first line."""
        event = "APPROVED" if verdict == "APPROVE" and not self.is_github else verdict
        comments = [{"path": on[0], "body": on[1], "line" if self.is_github else "new_position": 1}] if on else []
        self.site.api("POST", f"/pulls/{number}/reviews", {"event": event, "body": text, "comments": comments}, by)

    def merge(self, number, method="squash", by=WRITER):
        """Gitea refuses for a moment after each push."""
        verb, asked = ("PUT", {"merge_method": method}) if self.is_github else ("POST", {"Do": method})
        wait_until(lambda: self.site.call(verb, f"{self.site.path}/pulls/{number}/merge", asked, by)[0] == 200)

    def close(self, number):
        self.site.api("PATCH", f"/pulls/{number}", {"state": "closed"}, OWNER)

    def require_approval(self):
        if self.is_github:
            self.site.tables["protection"]["approvals"] = 1
        else:
            self.site.api("PATCH", "/branch_protections/main", {"required_approvals": 1})


class Ci:
    """Runs a command on each new head of an open pull request, and reports it as the required check."""

    def __init__(self, people, command="true", before=lambda pull: None):
        self.people, self.command, self.before = people, command, before
        self.results, self._stop = {}, threading.Event()
        self._folder = people.clone.with_name("ci")
        self._thread = threading.Thread(target=self._work)

    def __enter__(self):
        self.people.git("worktree", "add", "-q", "--detach", str(self._folder))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _work(self):
        while not self._stop.wait(1):
            for pull in self.people.pulls("open"):
                if (sha := pull["head"]["sha"]) not in self.results:
                    self.before(pull)
                    self.people.git("-C", str(self._folder), "checkout", "-q", "--detach", sha)
                    ran = subprocess.run(self.command, shell=True, cwd=self._folder, capture_output=True, text=True)
                    self.results[sha] = ran.returncode == 0
                    self.people.check(sha, ran.returncode == 0, ran.stdout.strip())
