"""A contract for import-linter, whose own kinds can't say "no package but the standard library"."""

import sys
from typing import Any

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class StandardLibraryOnly(Contract):
    source_modules: Any = fields.ListField(subfield=fields.StringField())

    def check(self, graph: ImportGraph, verbose: bool, **_: Any) -> ContractCheck:
        allowed = {"podshed", *sys.stdlib_module_names}
        chains = [
            graph.find_shortest_chain(source, module)
            for source in self.source_modules
            for module in sorted(graph.find_upstream_modules(source))
            if module.partition(".")[0] not in allowed
        ]
        return ContractCheck(kept=not chains, metadata={"chains": chains})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for chain in check.metadata["chains"]:
            output.print_error(" -> ".join(chain))
