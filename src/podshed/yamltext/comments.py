"""Comments at the ends of lines, which are what kpt's setters are."""

from __future__ import annotations

from typing import TypeVar, cast

from podshed.yamltext.nodes import CommentedList, CommentedMap, Node, Scalar

N = TypeVar("N", bound=Node)


def comment_of(node: Node) -> str:
    return getattr(node, "comment", "")


def with_comment(node: N, comment: str) -> N:
    """A copy, because aliases share their scalars."""
    copy: Scalar | CommentedList | CommentedMap
    if isinstance(node, Scalar):
        copy = type(node)(node)
        copy.tag, copy.line = node.tag, node.line
    elif isinstance(node, str):
        copy = Scalar(node)
    else:
        copy = CommentedMap(node) if isinstance(node, dict) else CommentedList(node)
    copy.comment = comment
    return cast("N", copy)


def restore_comments(old: Node, new: Node) -> Node:
    """`new`, with the comments that `old` had in the same places. Most YAML libraries lose them."""
    comment = comment_of(new) or comment_of(old)
    if isinstance(old, dict) and isinstance(new, dict):
        keys = {key: comment_of(key) for key in old}
        new = {
            with_comment(key, keys[key]) if keys.get(key) and not comment_of(key) else key: (
                restore_comments(old[key], value) if key in old else value
            )
            for key, value in new.items()
        }
    elif isinstance(old, list) and isinstance(new, list):
        # As in kyaml, entries pair up by position, and a changed word is another entry.
        paired = [
            now if isinstance(now, str) and now != was else restore_comments(was, now)
            for was, now in zip(old, new, strict=False)
        ]
        new = paired + new[len(old) :]
    return with_comment(new, comment) if comment != comment_of(new) else new
