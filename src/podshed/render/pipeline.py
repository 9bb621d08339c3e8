"""The format of podshed.yaml, and its JSON Schema."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from podshed.errors import PodshedError
from podshed.yamltext.decoder import Settings

PIPELINE_FILE = "podshed.yaml"
IN_NAMED_REPOSITORY = re.compile(r"(\w[\w.-]*)/(\w[\w.-]*)")


def _says(description: str) -> Meta:
    return Meta(description=description)


class Helm(Settings, frozen=True):
    """Adds the output of `helm template`."""

    chart: Annotated[str, _says("A folder or archive, an oci:// or https:// address, or a name in `repo`.")]
    repo: Annotated[str, _says("The address of a chart repository, or @ and its name.")] = ""
    version: Annotated[str, _says("The version of a remote chart.")] = ""
    release: Annotated[str, _says("Default: the Application's name, else the folder's.")] = ""
    namespace: Annotated[str, _says("Default: the Application's namespace, else `default`.")] = ""
    values: Annotated[list[str], _says("Values files. Later ones win.")] = []
    values_inline: Annotated[dict[str, Any], _says("Values that win over the files.")] = {}
    include_crds: Annotated[bool, _says("Whether crds/ is printed.")] = field(
        default=True, name="includeCRDs"
    )
    skip_tests: Annotated[bool, _says("Whether test hooks are left out.")] = False

    @property
    def is_remote(self) -> bool:
        return bool(self.repo) or "://" in self.chart

    def __post_init__(self) -> None:
        if not self.chart:
            raise PodshedError("`chart` is empty.")
        starts = ("https://", "http://", "oci://", *(("@", "alias:") if self.repo else ()))
        if self.is_remote and not (self.repo or self.chart).startswith(starts):
            raise PodshedError("a remote chart's address must start with https://, http:// or oci://.")
        if self.repo and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", self.chart):
            raise PodshedError("with `repo`, `chart` must be a chart's name.")
        if self.version and not self.is_remote and not IN_NAMED_REPOSITORY.fullmatch(self.chart):
            raise PodshedError("`version` is for a remote chart. Add `repo`, or remove `version`.")


class Kustomize(Settings, frozen=True):
    """Runs `kustomize build`, with the output of earlier steps as further resources."""

    path: Annotated[str, _says("The folder of the kustomization.")] = "."


class Kpt(Settings, frozen=True):
    """Renders a kpt package, with the output of earlier steps as further resources."""

    path: Annotated[str, _says("The folder of the Kptfile.")] = "."


class Mount(Settings, frozen=True):
    """A read-only file or folder of the repository, an empty tmpfs, or a cache that the operator grants."""

    dst: str
    src: str = ""
    type: Literal["bind", "tmpfs", "volume"] = "bind"

    def __post_init__(self) -> None:
        if (self.type == "tmpfs") == bool(self.src):
            raise PodshedError("a mount needs either `src` or `type: tmpfs`.")
        if not self.dst.startswith("/"):
            raise PodshedError("`dst` must be an absolute path.")


class Selector(Settings, frozen=True):
    """Matches the resources that have all of these."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Function(Settings, frozen=True):
    """Passes the resources through a KRM function."""

    image: str = ""
    exec: Annotated[
        str, _says("In place of `image`: an allowed program. It takes no env, mounts or network.")
    ] = ""
    config: Annotated[str, _says("A file that holds the functionConfig.")] = ""
    config_map: Annotated[dict[str, str], _says("The functionConfig, as a ConfigMap's data.")] | UnsetType = (
        UNSET
    )
    env: Annotated[list[str] | dict[str, str], _says("NAME=VALUE, a secret's bare NAME, or a map.")] = []
    mounts: list[Mount] = []
    network: Annotated[bool, _says("Whether it asks for the network.")] = False
    selectors: Annotated[list[Selector], _says("The function gets only what matches one of these.")] = []
    exclude: Annotated[list[Selector], _says("It doesn't get what matches one of these.")] = []

    @property
    def variables(self) -> tuple[tuple[str, str | None], ...]:
        if isinstance(self.env, dict):
            return tuple((str(name), value) for name, value in self.env.items())
        split = (entry.partition("=") for entry in self.env)
        return tuple((name, value if equals else None) for name, equals, value in split)

    def __post_init__(self) -> None:
        if bool(self.image) == bool(self.exec):
            raise PodshedError("a function needs either `image` or `exec`.")
        if self.config and self.config_map is not UNSET:
            raise PodshedError("a function takes `config` or `configMap`, not both.")
        if self.exec and (self.env or self.mounts or self.network):
            # A variable such as LD_PRELOAD would turn any listed program into a shell.
            raise PodshedError("`env`, `mounts` and `network` are for an `image`, not for `exec`.")
        for name, _ in self.variables:
            if not re.fullmatch(r"[^\s=]+", name):
                raise PodshedError(f"{name!r} in `env` is not a variable's name. Write NAME=VALUE.")


class Step(Settings, frozen=True):
    """One of helm, kustomize, kpt, function and resources."""

    helm: Helm | UnsetType = UNSET
    kustomize: Kustomize | UnsetType = UNSET
    kpt: Kpt | UnsetType = UNSET
    function: Function | UnsetType = UNSET
    resources: (
        Annotated[
            list[str], _says("Adds these files, or the unhidden YAML and JSON files below these folders.")
        ]
        | UnsetType
    ) = UNSET

    def __post_init__(self) -> None:
        given = [name for name in self.__struct_fields__ if getattr(self, name) is not UNSET]
        if len(given) > 1:
            raise PodshedError(
                f"this step has both `{given[0]}` and `{given[1]}`. Start each step with a dash."
            )
        if not given:
            raise PodshedError("a step needs one of helm, kustomize, kpt, function and resources.")


class Pipeline(Settings, frozen=True):
    """What `podshed render` does. Each step gets what the last one produced."""

    api_version: Literal["podshed.dev/v1alpha1"]
    kind: Literal["Pipeline"]
    steps: list[Step]
    allow_empty: Annotated[bool, _says("Whether a render may hold no resources.")] = False
    expand_variables: Annotated[bool, _says("Whether $ARGOCD_ENV_* and $ARGOCD_APP_* are replaced.")] = False
    metadata: Annotated[dict[str, Any], _says("Not used.")] = {}


def json_schema() -> dict[str, Any]:
    # Any scalar will do for text: it is read as written, so `version: 1.10` stays 1.10.
    strict = msgspec.json.encode(msgspec.json.schema(Pipeline))
    schema = msgspec.json.decode(strict.replace(b'"type":"string"', b'"type":["string","number","boolean"]'))
    definitions = schema["$defs"]
    definitions["Step"] |= {"minProperties": 1, "maxProperties": 1}
    definitions["Function"] |= {
        "oneOf": [{"required": ["image"]}, {"required": ["exec"]}],
        "not": {"required": ["config", "configMap"]},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
