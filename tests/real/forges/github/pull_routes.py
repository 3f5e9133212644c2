"""Pull requests, their reviews and checks, and the rules of the main branch. Merges are made with real git."""

import re
import subprocess

from tests.real.forges.github.issue_routes import INVALID, may_write, new_issue, person, set_state
from tests.real.forges.github.routing import REPO, Missing, route
from tests.real.forges.site import OWNER, REQUIRED_CHECK
from tests.support import git

PULL = REPO + "/pulls/{pull_number}"
CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", re.IGNORECASE)
REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
COMMITTER = ("-c", "user.name=GitHub", "-c", "user.email=noreply@github.invalid")


def _try(hub, *args):
    done = subprocess.run(["git", *args], cwd=hub.bare, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def _tip(hub, branch):
    return _try(hub, "rev-parse", "--verify", "-q", f"refs/heads/{branch}")


def _pull(hub, number):
    if number not in hub.tables["pulls"]:
        raise Missing
    pull = hub.tables["pulls"][number]
    if hub.tables["issues"][number]["state"] == "open":
        pull["sha"] = _tip(hub, pull["head"]) or pull["sha"]
    return pull


def add_check_run(hub, sha, name, conclusion, log=""):
    """As GitHub Actions does, which no person's token can."""
    with hub.lock:
        run = {"id": hub.new_id(), "name": name, "head_sha": sha, "status": "completed", "conclusion": conclusion}
        run |= {"app": {"slug": "github-actions"}, "html_url": f"https://{hub.host}/{OWNER}/shop/runs/{run['id']}"}
        hub.tables["runs"][run["id"]] = run
        hub.tables["logs"][run["id"]] = "".join(f"2027-01-12T10:00:00.0000000Z {row}\n" for row in log.splitlines())


def _has_passed(hub, sha):
    runs = [run for run in hub.tables["runs"].values() if (run["head_sha"], run["name"]) == (sha, REQUIRED_CHECK)]
    status = hub.tables["statuses"].get((sha, REQUIRED_CHECK), {})
    return (runs[-1]["conclusion"] if runs else status.get("state")) == "success"


def _reviews(hub, number):
    return hub.tables["reviews"].setdefault(number, [])


def _merged_tree(hub, pull):
    return _try(hub, "merge-tree", "--write-tree", _tip(hub, pull["base"]), pull["sha"])


def _mergeable_state(hub, pull):
    if _merged_tree(hub, pull) is None:
        return "dirty"
    if not (hub.protected and pull["base"] == "main"):
        return "clean"
    if _try(hub, "merge-base", "--is-ancestor", "main", pull["sha"]) is None:
        return "behind"
    approvals = [each for each in _reviews(hub, pull["number"]) if each["state"] == "APPROVED"]
    is_approved = len(approvals) >= hub.tables["protection"].get("approvals", 0)
    return "clean" if is_approved and _has_passed(hub, pull["sha"]) else "blocked"


def _shown(hub, number, *, whole=True):
    pull, issue = _pull(hub, number), hub.tables["issues"][number]
    shown = {name: issue[name] for name in ("id", "number", "title", "body", "user", "state")}
    shown |= {"html_url": f"https://{hub.host}/{OWNER}/shop/pull/{number}", "draft": False}
    shown |= {"head": {"ref": pull["head"], "sha": pull["sha"]}, "base": {"ref": pull["base"]}}
    # Until the merge, this is the commit of a trial merge.
    shown |= {"merged_at": pull.get("merged_at"), "merge_commit_sha": pull.get("merged_as", "7" * 40)}
    if whole:
        state = _mergeable_state(hub, pull) if issue["state"] == "open" else "unknown"
        shown |= {"merged": "merged_as" in pull, "merged_by": pull.get("merged_by"), "mergeable_state": state}
    return shown


@route("GET", REPO + "/pulls")
def pulls(hub, call):
    found = (_shown(hub, number, whole=False) for number in reversed(hub.tables["pulls"]))
    found = (each for each in found if call.query.get("state", "open") in ("all", each["state"]))
    return 200, [each for each in found if call.query.get("head") in (None, f"{OWNER}:{each['head']['ref']}")]


@route("POST", REPO + "/pulls")
def create_pull(hub, call):
    head, base = call.body["head"], call.body["base"]
    is_open = (
        hub.tables["issues"][n]["state"] == "open" for n, each in hub.tables["pulls"].items() if each["head"] == head
    )
    if not (_tip(hub, head) and _tip(hub, base)) or any(is_open):
        return INVALID
    number = new_issue(hub, call.user, call.body["title"], call.body.get("body"), pull_request={})["number"]
    hub.tables["pulls"][number] = {"number": number, "head": head, "base": base, "sha": _tip(hub, head)}
    return 201, _shown(hub, number)


@route("GET", PULL)
def pull(hub, call, number):
    return 200, _shown(hub, number)


@route("PATCH", PULL)
def change_pull(hub, call, number):
    pull, issue = _pull(hub, number), hub.tables["issues"][number]
    pull["base"] = call.body.get("base", pull["base"])
    set_state(hub, issue, call.user, call.body.get("state", issue["state"]))
    return 200, _shown(hub, number)


def merge_now(hub, number, by, method="squash", title="", message=""):
    pull, issue = _pull(hub, number), hub.tables["issues"][number]
    parents = ["-p", _tip(hub, pull["base"]), *(["-p", pull["sha"]] if method == "merge" else [])]
    text = f"{title or issue['title']}\n\n{message}"
    made = git(hub.bare, *COMMITTER, "commit-tree", *parents, "-m", text, _merged_tree(hub, pull))
    git(hub.bare, "update-ref", f"refs/heads/{pull['base']}", made)
    pull |= {"merged_as": made, "merged_at": hub.now(), "merged_by": person(by)}
    set_state(hub, issue, by, "closed")
    for closed in CLOSES.findall(f"{issue['body']}\n{text}") if pull["base"] == "main" else ():
        set_state(hub, hub.tables["issues"][int(closed)], by, "closed")
    return made


@route("PUT", PULL + "/merge")
def merge(hub, call, number):
    pull, asked = _pull(hub, number), call.body or {}
    if not may_write(hub, call.user):
        raise Missing
    if asked.get("sha", pull["sha"]) != pull["sha"]:
        return 409, {"message": "Head branch was modified. Review and try the merge again."}
    if hub.tables["issues"][number]["state"] != "open" or (state := _mergeable_state(hub, pull)) == "dirty":
        return 405, {"message": "Pull Request is not mergeable"}
    if any(rule["type"] == "merge_queue" for rule in hub.tables["rules"].values()):
        return 405, {"message": "Changes must be made through the merge queue"}
    # Classic protection lets an administrator past, unless it is set not to.
    if state != "clean" and hub.permissions[call.user] != "admin":
        return 405, {"message": "A rule of the branch is not met"}
    method = asked.get("merge_method", "merge")
    flag = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}[method]
    if not hub.tables["repository"].get(flag, True):
        return 405, {"message": "That way of merging is not allowed on this repository."}
    made = merge_now(hub, number, call.user, method, asked.get("commit_title", ""), asked.get("commit_message", ""))
    return 200, {"sha": made, "merged": True, "message": "Pull Request successfully merged"}


@route("PUT", PULL + "/merge-async")
def enqueue(hub, call, number):
    pull = _pull(hub, number)
    assert not call.body.get("bypass_rules")
    is_ready = call.body["sha"] == pull["sha"] and _mergeable_state(hub, pull) == "clean"
    hub.tables["queue"][number] = "enqueued" if is_ready else "failed"
    details = {"message": "Accepted", "uuid": f"request-{number}", "expected_head_sha": pull["sha"]}
    return 202, {"status": "pending", "details": details | {"merge_method": "default", "merge_action": "merge_queue"}}


@route("GET", PULL + "/merge-async/{uuid}")
def enqueued(hub, call, number, uuid):
    return 200, {"status": hub.tables["queue"][number], "details": {"message": hub.tables["queue"][number]}}


@route("GET", PULL + "/reviews")
def reviews(hub, call, number):
    return 200, _reviews(hub, number)


@route("POST", PULL + "/reviews")
def add_review(hub, call, number):
    review = {"id": hub.new_id(), "user": person(call.user), "body": call.body.get("body", "")}
    review |= {"state": REVIEW_STATES.get(call.body.get("event"), "PENDING"), "commit_id": _pull(hub, number)["sha"]}
    _reviews(hub, number).append(review)
    for each in call.body.get("comments", ()):
        made = {"id": hub.new_id(), "pull_request_review_id": review["id"], "user": review["user"]}
        hub.tables["line_comments"].setdefault(number, []).append(made | each)
    return 200, review


@route("GET", PULL + "/comments")
def line_comments(hub, call, number):
    return 200, hub.tables["line_comments"].get(number, [])


@route("GET", REPO + "/branches/{branch}")
def branch(hub, call, name):
    is_protected = hub.protected and name == "main"
    required = {"contexts": [REQUIRED_CHECK] if is_protected else [], "checks": []}
    return 200, {"name": name, "protected": is_protected, "protection": {"required_status_checks": required}}


@route("GET", REPO + "/rules/branches/{branch}")
def rules(hub, call, name):
    return 200, list(hub.tables["rules"].values()) if name == "main" else []


@route("GET", REPO + "/commits/{ref}/check-runs")
def check_runs(hub, call, sha):
    runs = [run for run in hub.tables["runs"].values() if run["head_sha"] == sha]
    return 200, {"total_count": len(runs), "check_runs": runs}


@route("GET", REPO + "/commits/{ref}/status")
def combined_status(hub, call, sha):
    found = [status for (commit, _), status in hub.tables["statuses"].items() if commit == sha]
    state = "success" if found and all(each["state"] == "success" for each in found) else "pending"
    return 200, {"state": state, "sha": sha, "total_count": len(found), "statuses": found}


@route("POST", REPO + "/statuses/{sha}")
def add_status(hub, call, sha):
    hub.tables["statuses"][sha, call.body["context"]] = status = {"id": hub.new_id()} | call.body
    return 201, status


@route("GET", REPO + "/actions/jobs/{job_id}/logs")
def job_log(hub, call, job):
    call.reply_headers["Location"] = f"https://logs.{hub.host}/stored/{job}"
    return 302, None


@route("POST", REPO + "/actions/jobs/{job_id}/rerun")
def rerun(hub, call, job):
    run = hub.tables["runs"][job]
    add_check_run(hub, run["head_sha"], run["name"], "success")
    return 201, {}
