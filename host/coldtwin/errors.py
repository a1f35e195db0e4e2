"""The one error that users see."""


class InputError(Exception):
    """Something the user can put right. The message names the file, the place and the fix."""


def needs_extra(package: str, extra: str) -> str:
    return (
        f"This needs {package}, from the `{extra}` extra, which has no builds past Python 3.14 yet. "
        f'With that Python, in coldtwin\'s checkout: pip install ".[{extra}]"'
    )
