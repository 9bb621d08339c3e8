"""A pytest plugin: runs with the same --share folder split the test files, each taking the next free one.

pytest-xdist can't do this, because a run may join late, and is on another cluster's network.
"""

from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--share", type=Path, metavar="FOLDER", help="where runs note the files that they take")


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    folder = session.config.getoption("--share")
    if folder is None or session.testsfailed:  # pytest's own loop reports what couldn't be collected
        return None
    files = defaultdict(list)
    for item in session.items:
        files[item.nodeid.partition("::")[0]].append(item)
    for name in sorted(files, key=lambda name: not _is_lengthy(files[name])):
        if _take(folder, name):
            # With no next item, the file's last test tears everything down.
            for item, following in zip_longest(files[name], files[name][1:]):
                session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return True


def _is_lengthy(items: list[pytest.Item]) -> bool:
    return any(item.get_closest_marker("lengthy") for item in items)


def _take(folder: Path, name: str) -> bool:
    try:
        (folder / quote(name, safe="")).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
