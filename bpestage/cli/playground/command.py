"""The playground command."""

import signal
from argparse import Namespace

from bpestage.cli import named
from bpestage.cli.commands import Commands, add_command, count
from bpestage.core.errors import InputError


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "playground", playground)
    named.add_tokenizers(parser)
    parser.add_argument(
        "--port", type=count, default=0, metavar="N", help="Default: any port that is free."
    )


def playground(arguments: Namespace) -> None:
    """Serve a local page that shows each tokenizer's tokens as you type."""
    from bpestage.cli.playground.answers import Explorer
    from bpestage.cli.playground.server import Server
    from bpestage.exchange.model_folder import read_model
    from bpestage.exchange.reference import Reference

    if arguments.port >= 1 << 16:
        raise InputError(f"--port: expected a number up to 65,535, found {arguments.port}")
    explorers = [
        Explorer(name, read_model(Reference.named(reference)))
        for name, reference in named.tokenizers_of(arguments).items()
    ]
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # A browser may hang up at any time.
    with Server(explorers, arguments.port) as server:
        print(f"The playground is at {server.url} until you press Ctrl-C.", flush=True)
        server.serve_forever()
