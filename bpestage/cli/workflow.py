"""The commands around the workflow: run, init, status and gc."""

import os
import re
import runpy
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_dir

from bpestage.cli.commands import Commands, add_command
from bpestage.core.bundle import bundle, snakefile
from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import write_bytes


def add_commands(commands: Commands) -> None:
    commands.add_parser("run", help="Run the workflow in this folder; takes Snakemake's arguments.")
    add_command(commands, "init", init)
    parser = add_command(commands, "status", status)
    parser.add_argument("--configfile", type=Path, metavar="FILE", help="not config/config.yaml")
    _add_results(parser)
    parser = add_command(commands, "gc", gc)
    parser.add_argument("--dry-run", action="store_true", help="list them, and remove nothing")
    _add_results(parser)


def _add_results(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the results folder (default: %(default)s)",
    )


def run(arguments: list[str]) -> None:
    # Check these arguments here, because Snakemake reads them before our rules could explain a
    # fault.
    for file in _values_of(arguments, "--configfile", "--configfiles"):
        from bpestage.core.yaml_files import read_config

        if not file:
            raise InputError(
                "--configfile: the name is empty; give a file such as config/config.yaml"
            )
        if file.isalpha() and not os.path.lexists(file):
            raise InputError(f"{file}: no such config file; targets go before --configfile")
        if not read_config(file):
            raise InputError(
                f"{file}: the config is empty; add a section such as `tokenizers:`, or start from"
                " the examples that `bpestage init` writes"
            )
    executors = _values_of(arguments, "--workflow-profile", "--executor", "-e")
    if "slurm" in executors and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(
            "running on Slurm needs Snakemake's plugin for it;"
            " `pip install snakemake-executor-plugin-slurm` installs that"
        )
    for setting in _values_of(arguments, "--config", "-C"):
        if not re.match(r"[a-zA-Z_][\w-]*\w=", setting):
            raise InputError(
                f"--config: expected SECTION=VALUE, such as problems=p.txt, found"
                f" {excerpt(setting)}; targets go before --config"
            )
    if not _can_write(user_cache_dir()):
        # As in a container without a home. Snakemake cannot start without a cache folder.
        os.environ["XDG_CACHE_HOME"] = os.path.abspath(".snakemake/cache")
    if not sys.flags.safe_path:  # The user's files must not stand in for Snakemake's imports.
        del sys.path[0]
    sys.argv[1:] = ["--snakefile", str(snakefile()), *_profile_flags(arguments), *arguments]
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)


def _profile_flags(arguments: list[str]) -> list[str]:
    """Our default profile as flags, since Snakemake announces a profile on every run."""
    from bpestage.core.yaml_files import read_config

    ours, theirs = bundle() / "profiles/default", Path("profiles/default")
    has_another = theirs.exists() and not theirs.samefile(ours)
    if has_another or any(_values_of(arguments, "--workflow-profile")):
        return []
    settings = read_config(ours / "config.yaml")
    flags = (f"--{key}" if value is True else f"--{key}={value}" for key, value in settings.items())
    return ["--workflow-profile=none", *flags]


def _values_of(arguments: list[str], *options: str) -> Iterator[str]:
    """Yield these options' values. An option takes all that follows it, up to the next option."""
    is_taking = False
    for argument in arguments:
        option, _, value = argument.partition("=")
        if argument.startswith("-"):
            is_taking = argument in options
            if option in options and not is_taking:
                yield value
        elif is_taking:
            yield argument


def _can_write(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def init(_: Namespace) -> None:
    """Write config/ with the examples."""
    examples = sorted(path for path in (bundle() / "config").rglob("*") if path.is_file())
    contents = {path.relative_to(bundle()): path.read_bytes() for path in examples}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path}: it already exists, so nothing was written")
    for path, content in contents.items():
        if not path.exists():
            write_bytes(path, content)
    print("Wrote config/. Next: bpestage run", file=sys.stderr)


def status(arguments: Namespace) -> None:
    """Show what a run would do and why, and what each stage last took."""
    from bpestage.cli.terminal.status import status
    from bpestage.core.yaml_files import read_config
    from bpestage.workflow.plan.config import complete_config
    from bpestage.workflow.plan.planner import Planner
    from bpestage.workflow.store.store import Store

    files = [arguments.configfile] if arguments.configfile else []
    config = complete_config(read_config(files[0]) if files else {}, files, is_module=False)
    planner = Planner(config, Store(arguments.results))
    planner.advance()
    print(*status(planner), sep="\n")


def gc(arguments: Namespace) -> None:
    """Free the part of the store that no result uses, and no unfinished run needs."""
    from bpestage.workflow.store.garbage import collect_garbage
    from bpestage.workflow.store.store import Store

    garbage = collect_garbage(Store(arguments.results), dry_run=arguments.dry_run)
    if arguments.dry_run:
        print("".join(f"{path}\n" for path in garbage), end="")
    verb = "Would free" if arguments.dry_run else "Freed"
    print(f"{verb} {sum(garbage.values()):,} bytes in {len(garbage)} files and folders.")
