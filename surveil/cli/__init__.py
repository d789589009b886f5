"""The command line. Each command is a module that is imported only when it is needed."""

import importlib
import logging
import os
import re
import sys
from typing import Any

import click

from surveil.cli.streams import open_closed_streams
from surveil.core.secrets import public_address
from surveil.errors import SurveilError

COMMANDS = (
    "demo",
    "check",
    "scan",
    "watch",
    "serve",
    "detect",
    "export",
    "report",
    "digest",
    "ignore",
    "grid",
    "evaluate",
    "train",
)
INTERRUPTED = 130


def warn(message: object) -> None:
    """One message on stderr. A file's name may hold control characters, which would steer a terminal."""
    from surveil.ui.wording import printable

    click.echo("\n".join(map(printable, str(message).split("\n"))), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"surveil.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # Click quotes the word that it did not expect, which may be a camera's address.
            message = error.format_message()
            redacted = re.sub(r"[^\s'\"(]\S+[^\s'\".)]", lambda word: public_address(word[0]), message)
            raise (error if redacted == message else click.UsageError(redacted, error.ctx)) from None
        except SurveilError as error:
            warn(error)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            warn("Interrupted.")
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of stdout has gone.
        except OSError as error:
            warn(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="surveil")
def main() -> None:
    """Find and count people, faces and heads in cameras and recordings. Start with `surveil demo`."""
    open_closed_streams()
    if click.get_current_context().invoked_subcommand != "train":
        # NumPy reads it when it is imported. On our small matrices, further threads only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s", stream=sys.stderr)
    logging.getLogger("surveil").setLevel(logging.INFO)
