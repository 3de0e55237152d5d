"""External methods, which are shell commands: the user's `own_methods` and the bundled peers."""

import os
import shlex
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from .contents import compute_digests, hash_file
from .context import Context, Wildcards
from .settings import Config, read_yaml

_PEER_SCRIPT = "scripts/peers/peer.py"


class OwnMethods:
    def __init__(self, context: Context) -> None:
        self._context, self._user_methods = context, context.config["own_methods"]
        peer_methods = read_yaml(context.resolve_path("workflow/peer_methods.yaml"))
        self._methods = peer_methods | self._user_methods
        for name, method in self._user_methods.items():
            if "{out}" not in method["command"]:
                raise WorkflowError(f"In own_methods.{name}: the command must write to {{out}}.")

    def extend_registry(self, built_in: Config, data_type: str) -> dict[str, Any]:
        """Return the registry `built_in` extended with the external methods for `data_type`.

        `data_type` is `cells` or `neurons`. The peers classify only cells.
        """
        registry = dict(built_in)
        for name, method in (self._methods if data_type == "cells" else self._user_methods).items():
            if name not in built_in:
                registry[name] = {"title": method.get("title", name), "command": True}
            elif f"{{{data_type}}}" in method["command"]:
                raise WorkflowError(
                    f"In own_methods: {name!r} is one of ours (a built-in method for {data_type}). "
                    "Choose another name."
                )
        return registry

    def get_command(self, wildcards: Wildcards) -> str:
        return self._methods[wildcards.run]["command"]

    def has_conda_environment(self, wildcards: Wildcards) -> bool:
        return "conda" in self._methods[wildcards.run]

    def get_thread_count(self, wildcards: Wildcards) -> int:
        return self._methods[wildcards.run].get("threads", 1)

    def get_peer_script(self, wildcards: Wildcards, input: Any) -> str:
        """The cached path differs between runs. Snakemake ignores a parameter that uses `input`."""
        return str(self._context.resolve_path(_PEER_SCRIPT))

    def get_conda_environment(self, wildcards: Wildcards) -> str | None:
        """Snakemake resolves a relative path from the rule's directory, so a user's is absolute."""
        environment = self._methods[wildcards.run].get("conda")
        if wildcards.run not in self._user_methods:
            return f"../../{environment}"
        is_path = environment and (
            environment.endswith((".yaml", ".yml")) or Path(environment).is_dir()
        )
        return str(Path(environment).absolute()) if is_path else environment

    def compute_file_digests(self, wildcards: Wildcards) -> list[str]:
        """Return digests of the files that a method depends on, so that a change reruns it."""
        method = self._methods[wildcards.run]
        digests = compute_digests([*find_named_files(method["command"]), *method.get("files", [])])
        if "{peers}" in method["command"]:
            return [*digests, hash_file(Path(self._context.resolve_path(_PEER_SCRIPT)))]
        return digests


def find_named_files(command: str) -> list[str]:
    """Find the existing files that `command` names, except the targets of output redirections."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # Either bash reports a syntax error, or it parses more than `shlex` does.
        tokens = command.split()
    paths = []
    for previous_token, token in zip(["", *tokens], tokens, strict=False):
        if previous_token == "-m":
            token = token.replace(".", "/") + ".py"
        if ">" not in previous_token:
            paths.append(os.path.expandvars(os.path.expanduser(token.rpartition("=")[2])))  # noqa: PTH111
    # Unlike `Path.is_file`, this does not raise for a token that exceeds the file name limit.
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113
