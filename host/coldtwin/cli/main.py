"""The `coldtwin` command. Each subcommand is an entry point, loaded only when it is needed."""

import errno
import gc
import sys
from importlib.metadata import entry_points
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from coldtwin.cli.output import note
from coldtwin.errors import InputError

# Start-up makes some 200,000 objects that last, and by default Python searches them again and again.
_NEW_OBJECTS_BETWEEN_COLLECTIONS = 250_000


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Words a bad option like a bad setting, since the message that Typer gives omits the value."""
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            from pydantic import ValidationError

            from coldtwin.toml_file import explain

            if isinstance(error.__cause__, ValidationError):
                _, error.message = explain(error.__cause__)
            raise


def _overview() -> None:
    """Early warning of reefer cooling faults, and evidence of crane impacts. Start with `coldtwin demo`."""


def build_app(command: str) -> typer.Typer:
    """An app with the named command alone, or with every command if there is none of that name."""
    app = typer.Typer(
        cls=_Commands,
        callback=_overview,
        context_settings={"token_normalize_func": str.lower},  # choices may be in any letter case
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    commands = entry_points(group="coldtwin.commands")
    for entry in commands.select(name=command) or commands:
        target = entry.load()
        if isinstance(target, typer.Typer):
            app.add_typer(target, name=entry.name)
        else:
            app.command(entry.name)(target)
    return app


def main() -> None:
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else "")(prog_name="coldtwin")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _refuse("the disk is full. Free some space, and run the command again.")
        if error.filename is None:
            raise
        _refuse(f"{error.filename}: {error.strerror}. Check the path and its permissions.")
    finally:
        gc.freeze()  # or they are all searched on the way out


def _refuse(message: str) -> NoReturn:
    note(f"coldtwin: {message}")
    sys.exit(2)
