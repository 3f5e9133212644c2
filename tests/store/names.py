"""Lists what a document stores, one line for each value that each of its names may have."""

import json


def stored_names(document):
    """Lines such as `loop.controls.paused: boolean`, each with whether its field lacks a default."""
    schema = document.adapter.json_schema(by_alias=True)
    found = {f"{document.kind}: version {number}": False for number in range(1, document.version + 1)}

    def walk(node, path, needed, within):
        if "$ref" in node:
            if node["$ref"] not in within:
                walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path, needed, {*within, node["$ref"]})
        elif "discriminator" in node:
            for tag, target in node["discriminator"]["mapping"].items():
                found[f"{path}: {tag}"] = needed
                walk({"$ref": target}, f"{path}.<{tag}>", False, within)
        elif choices := node.get("anyOf") or node.get("oneOf"):
            for choice in choices:
                walk(choice, path, needed, within)
        elif "enum" in node or "const" in node:
            found.update((f"{path}: {json.dumps(value)}", needed) for value in node.get("enum") or [node["const"]])
        else:
            found[f"{path}: {node.get('type', 'anything')}"] = needed
            for name, field in node.get("properties", {}).items():
                walk(field, f"{path}.{name}", name in node.get("required", ()), within)
            for index, item in enumerate(node.get("prefixItems", ())):
                walk(item, f"{path}.{index}", True, within)
            for part in ("items", "additionalProperties"):
                if isinstance(node.get(part), dict):
                    walk(node[part], f"{path}.*", False, within)
            if "propertyNames" in node:
                walk(node["propertyNames"], f"{path}.<key>", False, within)

    walk(schema, document.kind, False, set())
    return found


def path_of(line):
    return line.partition(": ")[0]


def faults(documents, listed):
    """Why a store that holds what is `listed` would be misread by these documents."""
    now = {line: needed for document in documents for line, needed in stored_names(document).items()}
    dropped = [f"{each.kind}.{name}" for each in documents for step in each.upgrades for name in step.drops]

    def is_dropped(line):
        return any(line == name or line.startswith((f"{name}.", f"{name}: ")) for name in dropped)

    lost = [
        f'`{line}` is no longer read: keep the stored name (for a field, `field(metadata=stored_as("old"))`; for an '
        "enum, an effect's type or an event's kind, the old string), or give the Document an Upgrade that `drops` it."
        for line in listed
        if line not in now and not is_dropped(line)
    ]
    paths = set(map(path_of, listed))
    objects = {path_of(line) for line in listed if line.endswith((": object", ": array"))}
    # A new version's upgrade may supply what has no default.
    upgraded = {each.kind for each in documents if f"{each.kind}: version {each.version}" not in listed}
    needed = {path_of(line) for line, is_needed in now.items() if is_needed and line.partition(".")[0] not in upgraded}
    return lost + [
        f"`{path}` is new and has no default, so no stored document would open: give it a default."
        for path in sorted(needed - paths)
        if path.rpartition(".")[0] in objects
    ]
