"""OpenAPI Overlay 1.0 and 1.1: changes to a document that are kept apart from it."""

from copy import deepcopy
from typing import Any

import jsonpath

from openapi_mcp.diagnostics import Diagnostic
from openapi_mcp.errors import DocumentError


def apply_overlay(root: dict[str, Any], overlay: Any, name: str) -> list[Diagnostic]:
    """Change `root` in place, and report the targets that matched nothing."""
    if not isinstance(overlay, dict) or not isinstance(overlay.get("actions"), list):
        raise DocumentError(f"{name}: this is not an overlay: it needs a list of `actions`")
    unmatched = []
    for index, action in enumerate(overlay["actions"]):
        try:
            if not _apply(root, action):
                message = f"the target {action['target']!r} matches nothing"
                unmatched.append(Diagnostic("overlay-no-match", message, (name, "actions", index)))
        except (jsonpath.JSONPathError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise DocumentError(f"{name}: action {index + 1}: {reason}") from error
    return unmatched


def _apply(root: dict[str, Any], action: Any) -> bool:
    if not isinstance(action, dict) or not isinstance(action.get("target"), str):
        raise ValueError("it needs a `target`")
    if not action.keys() & {"update", "copy", "remove"}:
        raise ValueError("it needs `update`, `copy` or `remove`")
    matches = list({m.parts: m for m in jsonpath.finditer(action["target"], root)}.values())
    if action.get("remove") is True:
        # From the end, so that removing one item of a list does not move the next.
        for match in sorted(matches, key=_position, reverse=True):
            del _parent(match)[match.parts[-1]]
    elif action.keys() & {"update", "copy"}:
        change = action["update"] if "update" in action else _copied(root, action["copy"])
        for match in matches:
            _update(match, deepcopy(change))
    return bool(matches)


def _copied(root: dict[str, Any], path: Any) -> Any:
    found = jsonpath.findall(str(path), root)
    if len(found) != 1:
        raise ValueError(f"`copy` must match one node, and {path!r} matches {len(found)}")
    return deepcopy(found[0])


def _update(match: Any, change: Any) -> None:
    if isinstance(match.obj, list):
        match.obj.extend(change if isinstance(change, list) else [change])
    elif not isinstance(match.obj, dict):
        _parent(match)[match.parts[-1]] = change
    elif isinstance(change, dict):
        _merge(match.obj, change)
    else:
        raise ValueError(f"{match.path} is an object, so its update must be one")


def _merge(target: dict[str, Any], change: dict[str, Any]) -> None:
    for key, value in change.items():
        if isinstance(target.get(key), dict) and isinstance(value, dict):
            _merge(target[key], value)
        elif isinstance(target.get(key), list) and isinstance(value, list):
            target[key].extend(value)
        else:
            target[key] = value


def _parent(match: Any) -> Any:
    if match.parent is None:
        raise ValueError("the whole document cannot be removed")
    return match.parent.obj


def _position(match: Any) -> int:
    last = match.parts[-1] if match.parts else -1
    return last if isinstance(last, int) else -1
