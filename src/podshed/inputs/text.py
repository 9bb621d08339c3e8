"""The one way to turn what people have saved into text: UTF-8, unless a BOM says UTF-16."""

from collections.abc import Iterable, Iterator

import webencodings


def decode(pieces: Iterable[bytes], errors: str = "replace") -> Iterator[str]:
    yield from webencodings.iter_decode(pieces, "utf-8", errors)[0]


def text_of(data: bytes, errors: str = "replace") -> str:
    return "".join(decode([data], errors))
