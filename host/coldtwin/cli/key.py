"""`coldtwin key`: the keys that open nodes."""

from pathlib import Path
from typing import Annotated

import typer

from coldtwin.cli.client import NodeArgument, ViaOption, opened
from coldtwin.cli.output import JsonOption, note, print_json, print_table
from coldtwin.cli.store import StoreOption
from coldtwin.errors import InputError

app = typer.Typer(help="List, share, add, replace and recover nodes' keys.", no_args_is_help=True)


@app.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the nodes whose keys are here, and their files."""
    from coldtwin.keys import Keyring

    keyring = Keyring()
    rows = [(node, keyring.path(node)) for node in keyring.nodes()]
    if not rows:
        note("There are no keys here yet. `coldtwin deploy` makes one, and `coldtwin key add` takes one.")
    elif as_json:
        for node, path in rows:
            print_json({"node": node, "file": path})
    else:
        print_table(("Node", "Key file"), rows)


@app.command()
def share(
    node: NodeArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a key file; or a QR code, if it ends in .png.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Show a key as a QR code, or write it to a file."""
    import io

    import segno

    from coldtwin.keys import write_key_file, write_private

    with opened("ble", store) as (client, _):
        keys = client.held_keys(client.identify(node))
    code = segno.make_qr(keys[0].to_text(), error="m")
    if out is None:
        code.terminal(compact=True)
    elif out.is_dir():
        raise InputError(f"{out}: is a folder. Give --out a file's name.")
    elif out.suffix.lower() == ".png":
        picture = io.BytesIO()
        code.save(picture, kind="png", scale=10)
        write_private(out, picture.getvalue())
    else:
        write_key_file(out, keys)
    note(
        f"Whoever has {out or 'this'} can read the node's journal and change the node. Pass it on privately."
    )


@app.command()
def add(files: Annotated[list[Path], typer.Argument(help="Key files, from `coldtwin key share`.")]) -> None:
    """Take in keys that a colleague shared."""
    from coldtwin.keys import Keyring, read_key_file

    keyring = Keyring()
    for keys in [read_key_file(file) for file in files]:
        node = keys[0].node_id.hex()
        if keyring.add_if_new(keys):
            note(f"Added the key of node {node}.")
        else:
            note(f"That key of node {node} is here already.")


@app.command()
def replace(node: NodeArgument, via: ViaOption = "ble", store: StoreOption = None) -> None:
    """Give a node a new key. Keys that were shared stop working, and its journal stays readable.

    Someone with the old key who records the radio exchange learns the new one: use USB to rule that out.
    """
    with opened(via, store) as (client, loop):
        node = client.identify(node)
        loop.run(client.replace_key(node))
    note(f"Node {node} has a new key. Share it again with colleagues and phones.")


@app.command()
def recover(via: ViaOption = "ble") -> None:
    """Fetch a lost key from the node itself, over USB."""
    with opened(via) as (client, loop):
        note(f"Added the key of node {loop.run(client.recover_key())}.")
