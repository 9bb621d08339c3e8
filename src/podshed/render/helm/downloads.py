"""Gets a remote chart's archive: from the cache, with an operator's login, or through Helm."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.files import read_file
from podshed.render.chart_logins import password_of
from podshed.render.context import Context
from podshed.render.helm.cache import ChartCache, cache_folder
from podshed.render.helm.files import MAX_ARCHIVE_BYTES, Reader
from podshed.render.helm.source import ALIASES, SCHEMES, Source, source_of, without_passwords
from podshed.render.helm.tree import CHART_FILE
from podshed.render.resource_list import tail

_UNNAMED = "remote"


class _Added(msgspec.Struct):
    name: str
    url: str


class Downloader:
    """For one step, which reads each repository's index once."""

    def __init__(self, context: Context) -> None:
        self._context, self._policy = context, context.policy
        self._indexes: dict[str, bytes] = {}
        self._updated: dict[str, tuple[str, dict[str, str]]] = {}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The repositories that have a name: the operator's logins, or those from `helm repo add`."""
        if self._policy.confined:
            return {login.name: login.url for login in reversed(self._policy.logins) if login.name}
        command = [self._context.programs.find("helm"), "repo", "list", "--output=json"]
        try:
            added = msgspec.json.decode(self._context.programs.run_tool(command).stdout, type=list[_Added])
        except msgspec.DecodeError:  # With none added, Helm prints an error.
            return {}
        return {each.name: each.url for each in added}

    def fetch(self, repo: str, name: str, version: str) -> bytes:
        """The archive. With no `repo`, `name` is the chart's own address."""
        self._policy.check_remote(f"the chart {without_passwords(name)}")
        source = source_of(self._address_of(repo), name, version)
        if not source.address.startswith(SCHEMES) and not repo.startswith(ALIASES):
            raise PodshedError(f"the address of {source} must start with https://, http:// or oci://.")
        if not f"{source.repo}{name}{version}".isprintable():
            raise PodshedError(f"{str(source)!r} is not a chart's name, version and address.")
        environment, scratch = self._context.programs.environment, self._context.scratch
        cache = ChartCache(cache_folder(environment, scratch, confined=self._policy.confined))
        try:
            key = self._key(source) if source.is_fixed else None
            if key and (archive := cache.get(key)):
                return archive
            archive = self._download(source, repo)
            if CHART_FILE not in Reader(self._context.repository, confined=True).archive(
                archive, "the answer"
            ):
                raise PodshedError(f"the archive holds no {CHART_FILE}.")
        except PodshedError as error:
            raise PodshedError(f"can't fetch {source}: {error}") from None
        if key:
            cache.put(key, archive)
        return archive

    def _address_of(self, repo: str) -> str:
        if not repo.startswith(ALIASES):
            return repo
        if (alias := _alias_in(repo)) not in self.aliases:
            advice = "Give its address instead" if self._policy.confined else "Add it with `helm repo add`"
            raise PodshedError(f"no chart repository is called {alias}. {advice}.")
        return self.aliases[alias]

    def _key(self, source: Source) -> list[object]:
        """Only a project that would have made the very same requests gets the same entry."""
        owner = self._policy.share_charts or self._context.application.project
        key: list[object] = [self._policy.confined and [owner], source.repo, source.chart, source.version]
        if login := self._policy.login_for(source.address):
            # An index can lead on to the host of any other login.
            key += [password_of(login), sorted(map(msgspec.structs.astuple, self._policy.logins))]
        return key

    def _download(self, source: Source, repo: str) -> bytes:
        if self._policy.login_for(source.address):
            from podshed.render.helm import private  # most renders start faster without aiohttp

            return private.download(source, self._policy, self._indexes)
        chart, variables = source.chart, self._fresh_home() if self._policy.confined else {}
        if source.repo:
            if repo not in self._updated:
                self._updated[repo] = self._update(source.repo, _alias_in(repo), variables)
            alias, variables = self._updated[repo]
            chart = f"{alias}/{chart}"
        folder = self._context.new_folder()
        self._helm(["pull", f"--destination={folder}", f"--version={source.version}", "--", chart], variables)
        if len(saved := list(folder.iterdir())) != 1:
            raise PodshedError("Helm saved no archive.")
        return read_file(saved[0], MAX_ARCHIVE_BYTES, "the archive")

    def _update(self, url: str, asked: str, home: dict[str, str]) -> tuple[str, dict[str, str]]:
        """Gets today's index, and leaves the user's copy alone. `--repo` would not use a stored login."""
        folder = self._context.new_folder()
        variables = home | {"HELM_REPOSITORY_CACHE": str(folder)}
        added = {} if self._policy.confined else self.aliases
        names = [name for name, address in added.items() if address.rstrip("/") == url]
        alias = asked if asked in names else next(iter(names), _UNNAMED)
        if not names:
            config = folder / "repositories.yaml"
            config.write_text(json.dumps({"repositories": [{"name": alias, "url": url}]}))
            variables["HELM_REPOSITORY_CONFIG"] = str(config)
        self._helm(["repo", "update", "--", alias], variables)
        return alias, variables

    def _fresh_home(self) -> dict[str, str]:
        """So that nothing which an earlier step wrote has a say in what gets cached."""
        return {"HOME": str(self._context.new_folder())}

    def _helm(self, arguments: list[str], variables: Mapping[str, str]) -> None:
        programs = self._context.programs
        result = programs.run_tool([programs.find("helm"), *arguments], variables)
        # Helm gives its reason on stdout, and before 3.18 also exits with 0.
        _, failed, reason = result.stdout.partition(b"Unable to get an update")
        if failed or result.code:
            said = tail(reason.partition(b"\n")[2].partition(b"Update Complete")[0]) or tail(result.stderr)
            raise PodshedError(without_passwords(said.removeprefix("Error: ")) + self._advice(said))

    def _advice(self, said: str) -> str:
        if not any(word in said.lower() for word in ("unauthorized", "forbidden", "credential", "denied")):
            return ""
        if self._policy.confined:
            return "\nThe operator can add a login to `logins` in render.yaml."
        return "\nSign in with `helm repo add --username` or `helm registry login`."


def _alias_in(repo: str) -> str:
    return repo.removeprefix("@").removeprefix("alias:")
