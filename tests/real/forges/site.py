"""What a test does on a forge as one of its people, in the same words for Gitea and for the mock of GitHub."""

from loopdeck.forge.forge import open_forge
from loopdeck.repo.git import Git

OWNER, WRITER, STRANGER = "dev", "wanda", "stan"
PEOPLE = (OWNER, WRITER, STRANGER)
REQUIRED_CHECK = "ci"


def token_of(tokens, header):
    """The person whose token is in an Authorization header, if any."""
    return next((name for name, token in tokens.items() if header.endswith(f" {token}")), None)


class Site:
    """One repository of OWNER's, which WRITER may push to. It is `origin` of the checkout at `repo`.

    A subclass has `kind`, `repo`, `path`, `call`, `protect`, `label_id` and `block`.
    """

    def forge(self):
        return open_forge(Git(self.repo))

    def api(self, method, path="", body=None, by=OWNER):
        """A call below the repository's path, which must succeed."""
        status, reply = self.call(method, self.path + path, body, by)
        assert status < 300, f"{method} {path}: {status} {reply}"
        return reply

    def issue(self, title, body="", labels=("ready",), by=OWNER):
        """Open an issue, which OWNER then labels. Returns its number."""
        number = self.api("POST", "/issues", {"title": title, "body": body}, by)["number"]
        if labels:
            self.label(number, *labels)
        return number

    def label(self, number, *names, by=OWNER):
        for name in set(names) - {label["name"] for label in self.api("GET", "/labels")}:
            self.api("POST", "/labels", {"name": name, "color": "00aa00"})
        self.api("POST", f"/issues/{number}/labels", {"labels": list(names)}, by)

    def unlabel(self, number, name):
        self.api("DELETE", f"/issues/{number}/labels/{self.label_id(name)}")

    def change(self, number, by=OWNER, **fields):
        self.api("PATCH", f"/issues/{number}", fields, by)

    def comment(self, number, text, by=OWNER):
        return self.api("POST", f"/issues/{number}/comments", {"body": text}, by)["id"]

    def read(self, number):
        return self.api("GET", f"/issues/{number}")

    def labels(self, number):
        return sorted(label["name"] for label in self.read(number)["labels"])

    def comments(self, number):
        return [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]
