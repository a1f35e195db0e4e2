"""Takes out of the firmware's source what only a reader needs, since a board holds every name in RAM.

Integer constants are written in place, private and local names are shortened, and what is there for type
checkers or the host goes. Public functions, classes and attributes keep their names, and every statement
keeps its line number, so a board's traceback can be read against the source.
"""

import ast
import itertools
import keyword
import re
import string
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

_PACKAGE = "coldtwin_node"
_KNOWN_TO_THE_COMPILER = f"{_PACKAGE}.viper"
_Function = ast.FunctionDef | ast.Lambda


def shrink(sources: Mapping[str, str], staged: Collection[str]) -> dict[str, str]:
    """`sources` is the whole package, by path. What its unstaged modules import stays importable."""
    trees = {_module_name(path): _without_type_checking(ast.parse(text)) for path, text in sources.items()}
    shrunk = {path: trees[_module_name(path)] for path in staged}
    finder = _Constants(trees)
    constants = {path: finder.of(_module_name(path)) for path in staged}
    others = [tree for tree in trees.values() if tree not in shrunk.values()]
    needed_outside = {name for tree in others for name in _names_used(tree)}
    for path, tree in shrunk.items():
        _Inliner(constants[path], needed_outside).visit(tree)
    borrowed = {name for tree in trees.values() for name in _names_used(tree)}
    for tree in shrunk.values():
        _drop_unread(tree, borrowed)
    keywords = {
        node.arg for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.keyword)
    }
    _shorten_private_names(list(shrunk.values()))
    for tree in shrunk.values():
        for function in _outermost_functions(tree):
            _shorten_arguments(function, keywords)
    return {path: _at_original_lines(tree) for path, tree in shrunk.items()}


def _module_name(path: str) -> str:
    return f"{_PACKAGE}/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _without_type_checking(tree: ast.Module) -> ast.Module:
    body: list[ast.stmt] = []
    for statement in tree.body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            body += statement.orelse
        elif not (isinstance(statement, ast.Assign) and ast.unparse(statement) == "TYPE_CHECKING = False"):
            body.append(statement)
    tree.body = body
    return tree


def _names_used(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            yield node.name
        elif isinstance(node, ast.Attribute):
            yield node.attr


def _names_bound(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name


class _Constants:
    """Each module's upper-case names that are bound once, to an integer: as `NAME` or as `module.NAME`."""

    def __init__(self, trees: Mapping[str, ast.Module]) -> None:
        self._trees = trees
        self._found: dict[str, dict[str, int]] = {}

    def of(self, module: str) -> dict[str, int]:
        if module in self._found or module not in self._trees:
            return self._found.get(module, {})
        found = self._found[module] = {}
        bindings = Counter(_names_bound(self._trees[module]))
        for statement in self._trees[module].body:
            for name, value in self._offered_by(statement, found).items():
                if type(value) is int and name.split(".")[-1].isupper() and bindings[name.split(".")[0]] == 1:
                    found[name] = value
        return found

    def _offered_by(self, statement: ast.stmt, known: Mapping[str, int]) -> Mapping[str, object]:
        offered: dict[str, object] = {}
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                local = alias.asname or alias.name
                offered[local] = self.of(str(statement.module)).get(alias.name)
                offered |= {f"{local}.{n}": v for n, v in self.of(f"{statement.module}.{alias.name}").items()}
        elif isinstance(statement, ast.Assign):
            scope = {"__builtins__": {"const": int, "range": range}, **known}
            with suppress(NameError):  # it needs more than arithmetic on known constants
                exec(ast.unparse(statement), scope, offered)
        return offered


class _Inliner(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, int], needed_outside: Collection[str]) -> None:
        self._values, self._needed_outside = values, needed_outside

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return (self._literal(node.id) or node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._literal(f"{getattr(node.value, 'id', '')}.{node.attr}") or self.generic_visit(node)

    def _literal(self, name: str) -> ast.AST | None:
        return ast.parse(str(self._values[name]), mode="eval").body if name in self._values else None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        node.names = [alias for alias in node.names if (alias.asname or alias.name) not in self._values]
        return node if node.names and node.module != _KNOWN_TO_THE_COMPILER else None

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        names = [name for target in node.targets for name in _names_bound(target)]
        if names and all(name in self._values and name not in self._needed_outside for name in names):
            return None
        return self.generic_visit(node)


def _drop_unread(tree: ast.Module, borrowed: Collection[str]) -> None:
    """Imports that only gave constants, and text that no module of the firmware reads."""
    read = {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }

    def is_needed(statement: ast.stmt) -> bool:
        match statement:
            case ast.ImportFrom():
                return not read.isdisjoint(_names_bound(statement))
            case ast.Assign([ast.Name(name)], ast.Constant(str())) if name.isupper():
                return name in read or name in borrowed
        return True

    tree.body = list(filter(is_needed, tree.body))


def _short_names(prefix: str, taken: Collection[str]) -> Iterator[str]:
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_letters, repeat=length):
            if (name := prefix + "".join(letters)) not in taken and not keyword.iskeyword(name):
                yield name


def _identifiers(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Each node that holds an identifier, and the field that it is in."""
    for node in ast.walk(tree):
        for field in ("id", "attr", "arg", "name", "asname"):
            if isinstance(getattr(node, field, None), str):
                yield node, field


def _private_names(trees: list[ast.Module]) -> set[str]:
    """The firmware's own, but for any that is also spelled in a string."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    own = {name for tree in trees for name in _names_bound(tree)}
    own |= {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }
    own -= {node.value for node in nodes if isinstance(node, ast.Constant)}
    own -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    return {name for name in own if re.match("_[a-zA-Z]", name)}


def _sharing_objects(trees: list[ast.Module]) -> list[ast.Module]:
    """The modules that have a class whose base, or whose subclass, is in another."""
    classes = [[node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)] for tree in trees]
    defined = [{node.name for node in nodes} for nodes in classes]
    borrowed = [
        {ast.unparse(base).split(".")[-1] for node in nodes for base in node.bases} - own
        for nodes, own in zip(classes, defined, strict=True)
    ]
    lent = set().union(*borrowed) & set().union(*defined)
    return [tree for tree, own, bases in zip(trees, defined, borrowed, strict=True) if lent & (own | bases)]


def _shorten_private_names(trees: list[ast.Module]) -> None:
    """MicroPython keeps each distinct name once, so modules reuse the same few wherever none can clash."""
    private, related = _private_names(trees), _sharing_objects(trees)
    used = [{getattr(*place) for place in _identifiers(tree)} for tree in trees]
    modules_using = Counter(name for names in used for name in names)
    shared = {name for name in private if modules_using[name] > 1}
    shared |= {name for tree, names in zip(trees, used, strict=True) if tree in related for name in names}
    everywhere = dict(zip(sorted(shared & private), _short_names("_", modules_using), strict=False))
    taken = {*modules_using, *everywhere.values()}
    for tree, names in zip(trees, used, strict=True):
        local = sorted(names & private - shared)
        shorter = everywhere | dict(zip(local, _short_names("_", taken), strict=False))
        for node, field in _identifiers(tree):
            setattr(node, field, shorter.get(getattr(node, field), getattr(node, field)))


def _outermost_functions(parent: ast.AST) -> Iterator[_Function]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Function):
            yield node
        else:
            yield from _outermost_functions(node)


def _shorten_arguments(function: _Function, keywords: Collection[str | None]) -> None:
    """An .mpy stores arguments' names, so that they can be passed by keyword. Most never are."""
    arguments = function.args.args
    body = function.body if isinstance(function.body, list) else [function.body]
    inside = [node for part in body for node in ast.walk(part)]
    variables = [*arguments, *(node for node in inside if isinstance(node, ast.Name | ast.arg))]
    fixed = {"self", *keywords}
    fixed |= {name for node in inside if isinstance(node, ast.Nonlocal) for name in node.names}
    fixed |= {getattr(node, field, None) for node in inside for field in ("name", "asname")}
    taken = {getattr(*place) for place in _identifiers(function)}
    names = [argument.arg for argument in arguments if argument.arg not in fixed]
    shorter = dict(zip(names, _short_names("", taken), strict=False))
    for node in variables:
        field = "id" if isinstance(node, ast.Name) else "arg"
        setattr(node, field, shorter.get(getattr(node, field), getattr(node, field)))


def _is_parallel(statement: ast.Assign) -> bool:
    return isinstance(statement.targets[0], ast.Tuple) and isinstance(statement.value, ast.Tuple)


def _at_original_lines(tree: ast.Module) -> str:
    def statements(root: ast.AST) -> list[ast.stmt]:
        return [node for node in ast.walk(root) if isinstance(node, ast.stmt)]

    def first_line(statement: ast.stmt) -> int:
        return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))

    for statement in statements(tree):
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            statement.value.value = ...  # a docstring could span lines
        elif isinstance(statement, ast.Assign) and _is_parallel(statement):
            # `unparse` would add brackets, for which MicroPython builds a tuple, and viper loses its types.
            statement.value = ast.Name(ast.unparse(statement.value)[1:-1])
    text = ast.unparse(tree)
    pairs = zip(statements(tree), statements(ast.parse(text)), strict=True)
    original = {first_line(new): first_line(old) for old, new in pairs}
    lines: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            lines += [""] * (original.get(number, 0) - 1 - len(lines)) + [line]
    return "\n".join(lines) + "\n"
