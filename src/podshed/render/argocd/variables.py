"""`$ARGOCD_ENV_*` and `$ARGOCD_APP_*` in a pipeline and in parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping

from podshed.errors import PodshedError
from podshed.yamltext.nodes import DoubleQuoted, Node, Plain, Scalar

_NAME = r"ARGOCD_(?:ENV|APP)_[A-Za-z0-9_]+"
_REFERENCE = re.compile(
    rf"\$(?:\$|(?P<bare>{_NAME})|\{{(?P<braced>{_NAME})(?::-(?P<default>[^}}]*))?\}}|(?P<broken>\{{ARGOCD_))"
)
# Seven digits may be a short revision, and Helm would print them as 1.234567e+06.
_TYPED = re.compile(r"true|false|0|-?[1-9][0-9]{0,5}")
MAX_EXPANDED_CHARACTERS = 2**22


class Variables:
    """Expands the texts of one source, such as a file."""

    def __init__(self, environment: Mapping[str, str], source: str) -> None:
        self._environment = environment
        self._source = source
        self._characters = 0

    def in_text(self, text: str) -> str:
        place = f"{self._source}:{text.line}" if isinstance(text, Scalar) and text.line else self._source
        try:
            return _REFERENCE.sub(self._value, text)
        except PodshedError as error:
            raise PodshedError(f"{place}: {error}") from None

    def in_node(self, node: Node) -> Node:
        """After parsing, so that a value stays one scalar whatever it holds."""
        if isinstance(node, dict):
            return {key: self.in_node(value) for key, value in node.items()}
        if isinstance(node, list):
            return [self.in_node(item) for item in node]
        if (text := self.in_text(node)) == node:
            return node
        scalar = Plain(text) if type(node) is Plain and _TYPED.fullmatch(text) else DoubleQuoted(text)
        if isinstance(node, Scalar):
            scalar.line, scalar.tag = node.line, node.tag
        return scalar

    def _value(self, reference: re.Match[str]) -> str:
        if reference["broken"]:
            raise PodshedError("write a variable as $NAME, ${NAME} or ${NAME:-default}.")
        if not (name := reference["bare"] or reference["braced"]):
            return "$"
        value = self._environment.get(name)
        if not value and reference["default"] is not None:
            value = reference["default"]
        if value is None:
            raise PodshedError(f"{name} is not set. Set it, or write ${{{name}:-default}}.")
        self._characters += len(value)
        if self._characters > MAX_EXPANDED_CHARACTERS:
            raise PodshedError(f"variables add more than {MAX_EXPANDED_CHARACTERS >> 20} MiB.")
        return value.encode(errors="replace").decode()  # A variable need not be UTF-8.
