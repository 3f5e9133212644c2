"""The repository, its people, labels, milestones, issues and comments."""

from tests.real.forges.github.routing import REPO, Missing, route
from tests.real.forges.site import OWNER

ISSUE = REPO + "/issues/{issue_number}"
INVALID = 422, {"message": "Validation Failed", "documentation_url": ""}


def person(login):
    return {"login": login, "type": "User"}


def may_write(hub, login):
    return hub.permissions.get(login) in ("admin", "write")


def new_issue(hub, author, title, body, **more):
    """Pull requests are numbered with the issues: make one with `pull_request={}`."""
    number, now = len(hub.tables["issues"]) + 1, hub.now()
    issue = {"id": hub.new_id(), "number": number, "title": title, "body": body or None, "user": person(author)}
    issue |= {"state": "open", "state_reason": None, "labels": [], "milestone": None, "comments": 0}
    issue |= {"created_at": now, "updated_at": now, "closed_at": None}
    issue |= {"html_url": f"https://{hub.host}/{OWNER}/shop/issues/{number}"}
    issue |= {"repository_url": f"https://api.{hub.host}{hub.path}"}
    hub.tables["issues"][number] = issue | more
    return hub.tables["issues"][number]


def set_state(hub, issue, by, state, reason="completed"):
    if issue["state"] != state:
        closed = state == "closed"
        issue |= {"state": state, "state_reason": reason if closed else "reopened"}
        issue["closed_at"] = hub.now() if closed else None
        _happened(hub, issue, by, "closed" if closed else "reopened")


def _happened(hub, issue, by, event, **more):
    issue["updated_at"] = hub.now()
    happened = {"id": hub.new_id(), "event": event, "actor": person(by), "created_at": issue["updated_at"], **more}
    hub.tables["events"].setdefault(issue["number"], []).append(happened)


def _issue(hub, number):
    if number not in hub.tables["issues"]:
        raise Missing
    return hub.tables["issues"][number]


def _with_id(hub, issue_id):
    return _issue(hub, next((number for number, one in hub.tables["issues"].items() if one["id"] == issue_id), None))


def _shown(hub, issue):
    number, parents = issue["number"], hub.tables["parents"]
    blockers = [_issue(hub, other) for other in hub.tables["blockers"].get(number, ())]
    still_open = sum(one["state"] == "open" for one in blockers)
    shown = issue | {"issue_dependencies_summary": {"blocked_by": still_open, "total_blocked_by": len(blockers)}}
    children = [_issue(hub, child) for child, parent in parents.items() if parent == number]
    shown["sub_issues_summary"] = {
        "total": len(children),
        "completed": sum(one["state"] == "closed" for one in children),
    }
    if number in parents:
        shown["parent_issue_url"] = f"https://api.{hub.host}{hub.path}/issues/{parents[number]}"
    return shown


@route("GET", "/user")
def me(hub, call):
    return 200, person(call.user) | {"user_view_type": "public"}


@route("GET", REPO)
def repository(hub, call):
    rights = {"admin": hub.permissions.get(call.user) == "admin", "push": may_write(hub, call.user), "pull": True}
    found = {"name": "shop", "full_name": f"{OWNER}/shop", "owner": person(OWNER), "default_branch": "main"}
    return 200, found | {"has_issues": True, "permissions": rights} | hub.tables["repository"]


@route("GET", REPO + "/collaborators/{username}/permission")
def permission(hub, call, login):
    role = hub.permissions.get(login, "read")
    return 200, {"permission": "read" if role == "triage" else role, "role_name": role, "user": None}


@route("GET", REPO + "/labels")
def labels(hub, call):
    return 200, list(hub.tables["labels"].values())


def _label(hub, name, color="ededed"):
    return hub.tables["labels"].setdefault(name.lower(), {"id": hub.new_id(), "name": name, "color": color})


@route("POST", REPO + "/labels")
def create_label(hub, call):
    if call.body["name"].lower() in hub.tables["labels"]:
        return INVALID
    return 201, _label(hub, call.body["name"], call.body.get("color", "ededed"))


@route("GET", REPO + "/milestones")
def milestones(hub, call):
    return 200, list(hub.tables["milestones"].values())


@route("POST", REPO + "/milestones")
def create_milestone(hub, call):
    number = len(hub.tables["milestones"]) + 1
    made = {"id": hub.new_id(), "number": number, "title": call.body["title"]}
    return 201, hub.tables["milestones"].setdefault(number, made)


@route("GET", REPO + "/issues")
def issues(hub, call):
    query, order = call.query, f"{call.query.get('sort', 'created')}_at"
    wanted = set(filter(None, query.get("labels", "").lower().split(",")))
    found = [
        _shown(hub, issue)
        for issue in hub.tables["issues"].values()
        if query.get("state", "open") in ("all", issue["state"])
        and wanted <= {label["name"].lower() for label in issue["labels"]}
        and issue["updated_at"] >= query.get("since", "")
        and query.get("creator") in (None, issue["user"]["login"])
    ]
    return 200, sorted(found, key=lambda issue: issue[order], reverse=query.get("direction") != "asc")


@route("POST", REPO + "/issues")
def create_issue(hub, call):
    issue = new_issue(hub, call.user, call.body["title"], call.body.get("body"))
    if may_write(hub, call.user):
        _add_labels(hub, issue, call.user, call.body.get("labels", ()))
        issue["milestone"] = hub.tables["milestones"].get(call.body.get("milestone"))
    return 201, _shown(hub, issue)


@route("GET", ISSUE)
def issue(hub, call, number):
    return 200, _shown(hub, _issue(hub, number))


@route("PATCH", ISSUE)
def change_issue(hub, call, number):
    issue, body = _issue(hub, number), call.body
    if not may_write(hub, call.user) and call.user != issue["user"]["login"]:
        return 403, {"message": "Must have push access."}
    if body.get("title", issue["title"]) != issue["title"]:
        _happened(hub, issue, call.user, "renamed", rename={"from": issue["title"], "to": body["title"]})
    issue |= {name: body[name] for name in ("title", "body") if name in body} | {"updated_at": hub.now()}
    if "milestone" in body:
        issue["milestone"] = hub.tables["milestones"].get(body["milestone"])
    set_state(hub, issue, call.user, body.get("state", issue["state"]), body.get("state_reason", "completed"))
    return 200, _shown(hub, issue)


def _add_labels(hub, issue, by, names):
    for label in (_label(hub, name) for name in names):
        if label not in issue["labels"]:
            issue["labels"] = [*issue["labels"], label]
            _happened(hub, issue, by, "labeled", label={"name": label["name"], "color": label["color"]})


@route("POST", ISSUE + "/labels")
def add_labels(hub, call, number):
    if call.user not in hub.permissions:
        raise Missing
    _add_labels(hub, _issue(hub, number), call.user, call.body["labels"])
    return 200, _issue(hub, number)["labels"]


@route("DELETE", ISSUE + "/labels/{name}")
def remove_label(hub, call, number, name):
    issue, label = _issue(hub, number), hub.tables["labels"].get(str(name).lower())
    if label not in issue["labels"]:
        raise Missing
    issue["labels"] = [other for other in issue["labels"] if other != label]
    _happened(hub, issue, call.user, "unlabeled", label={"name": label["name"], "color": label["color"]})
    return 200, issue["labels"]


@route("GET", ISSUE + "/events")
def events(hub, call, number):
    return 200, hub.tables["events"].get(number, [])


@route("GET", ISSUE + "/comments")
def comments(hub, call, number):
    _issue(hub, number)
    return 200, [one for one in hub.tables["comments"].values() if one["issue_url"].endswith(f"/{number}")]


@route("POST", ISSUE + "/comments")
def add_comment(hub, call, number):
    issue, now = _issue(hub, number), hub.now()
    if len(call.body["body"]) > 65536:
        return INVALID
    issue |= {"comments": issue["comments"] + 1, "updated_at": now}
    made = {"id": hub.new_id(), "user": person(call.user), "body": call.body["body"]}
    made |= {"created_at": now, "updated_at": now, "issue_url": f"https://api.{hub.host}{hub.path}/issues/{number}"}
    return 201, hub.tables["comments"].setdefault(made["id"], made)


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def change_comment(hub, call, comment_id):
    comment = hub.tables["comments"][comment_id]
    comment |= {"body": call.body["body"], "updated_at": hub.now()}
    _issue(hub, int(comment["issue_url"].rpartition("/")[2]))["updated_at"] = comment["updated_at"]
    return 200, comment


@route("GET", ISSUE + "/dependencies/blocked_by")
def blockers(hub, call, number):
    return 200, [_shown(hub, _issue(hub, other)) for other in hub.tables["blockers"].get(number, ())]


@route("POST", ISSUE + "/dependencies/blocked_by")
def add_blocker(hub, call, number):
    blocker, known = _with_id(hub, call.body["issue_id"]), hub.tables["blockers"].setdefault(number, [])
    if blocker["number"] in known:
        return INVALID
    known.append(blocker["number"])
    return 201, _shown(hub, _issue(hub, number))


@route("DELETE", ISSUE + "/dependencies/blocked_by/{issue_id}")
def remove_blocker(hub, call, number, issue_id):
    hub.tables["blockers"][number].remove(_with_id(hub, issue_id)["number"])
    return 200, _shown(hub, _issue(hub, number))


@route("GET", ISSUE + "/sub_issues")
def sub_issues(hub, call, number):
    return 200, [_shown(hub, _issue(hub, child)) for child, parent in hub.tables["parents"].items() if parent == number]


@route("POST", ISSUE + "/sub_issues")
def add_sub_issue(hub, call, number):
    child = _with_id(hub, call.body["sub_issue_id"])
    if child["number"] in hub.tables["parents"] and not call.body.get("replace_parent"):
        return INVALID
    hub.tables["parents"][child["number"]] = number
    return 201, _shown(hub, _issue(hub, number))


@route("DELETE", ISSUE + "/sub_issue")
def remove_sub_issue(hub, call, number):
    del hub.tables["parents"][_with_id(hub, call.body["sub_issue_id"])["number"]]
    return 200, _shown(hub, _issue(hub, number))
