"""Turning a template into Python that reports its work to the sandbox, and is quick all the same.

Each reply is rendered twice, so rendering is most of a build. Jinja calls a function for every
look-up, test and turn of a loop. Here the usual case of each is written out in place.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from jinja2 import ext, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.visitor import NodeTransformer

CHARACTERS_A_STEP, NODES_A_STEP = 64, 8
SHORT = 1024  # characters, under which a text is paid for by the step that makes it
DICT_ATTRIBUTES = frozenset(dir(dict))
SIMPLE_METHODS = {"endswith", "lower", "lstrip", "rstrip", "split", "startswith", "strip"}

_METERED = "metered "  # and the name of a method of the sandbox. No template can spell it.
_INDEX, _LENGTH = "loop·index", "loop·length"
_LOOP_FACTS = {
    "index0": "{index}",
    "index": "({index} + 1)",
    "length": "{length}",
    "first": "({index} == 0)",
    "last": "({index} + 1 == {length})",
}
_TESTS = {"string": ("isinstance(", ", str)"), "defined": ("(not isinstance(", ", Undefined))")}


class Generation(ext.Extension):
    """TRL's mark of a reply, which changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body).set_lineno(line)


class Metering(NodeTransformer):
    """Rewrites a template so that whatever repeats or grows goes through the sandbox."""

    def visit_For(self, node: Any) -> Any:  # noqa: N802 (Jinja's names)
        self.visit_Macro(node)
        node.test = node.test and nodes.Or(_paying_for(node.test), node.test)
        uses = [*_uses_of_loop(node.body)]
        is_simple = uses and all(getattr(each, "attr", None) in _LOOP_FACTS for each in uses)
        if is_simple and not (node.test or node.recursive):
            for each in uses:
                names = [nodes.Name(name, "load") for name in (_INDEX, _LENGTH)]
                each.node = _metered("loop", *names)
            names = [nodes.Name(name, "store") for name in (_INDEX, _LENGTH)]
            node.target = nodes.Tuple([*names, node.target], "store")
            node.iter = _metered("numbered", node.iter)
        return node

    def visit_Macro(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        node.body.insert(0, nodes.ExprStmt(_paying_for(node)))
        return node

    visit_CallBlock = visit_Block = visit_Macro  # noqa: N815

    def visit_Add(self, node: Any) -> Any:  # noqa: N802
        terms: list[Any] = []
        while isinstance(node, nodes.Add) and len(terms) < NODES_A_STEP:
            node, terms = node.left, [node.right, *terms]
        return _metered("weighed", reduce(nodes.Add, map(self.visit, [node, *terms])))

    def visit_Concat(self, node: Any) -> Any:  # noqa: N802
        return self.visit(reduce(nodes.Add, (_metered("text", each) for each in node.nodes)))

    def visit_Output(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        is_known = nodes.TemplateData, nodes.Const
        node.nodes = [n if isinstance(n, is_known) else _metered("text", n) for n in node.nodes]
        return node

    def visit_List(self, node: Any) -> Any:  # noqa: N802
        self.generic_visit(node)
        return node if getattr(node, "ctx", "load") != "load" else _metered("weighed", node)

    visit_Dict = visit_Tuple = visit_List  # noqa: N815


def _metered(name: str, value: Any, *arguments: Any) -> Any:
    return nodes.Filter(value, _METERED + name, [*arguments], [], None, None)


def _paying_for(node: nodes.Node) -> Any:
    texts = [getattr(n, "data", None) or getattr(n, "value", "") for n in node.find_all(nodes.Node)]
    characters = sum(len(each) for each in texts if isinstance(each, str))
    steps = 1 + len(texts) // NODES_A_STEP + characters // CHARACTERS_A_STEP
    return _metered("spend", nodes.Const(steps))


def _uses_of_loop(body: Any) -> Iterator[Any]:
    """Each `loop.NAME` that means this loop, and whatever else may need Jinja's own object."""
    for node in body:
        if isinstance(node, nodes.For):
            yield from _uses_of_loop([node.iter, *node.else_, *filter(None, [node.test])])
        elif (
            isinstance(node, nodes.Block | nodes.Macro | nodes.CallBlock)
            or _is_loop(node)
            or (isinstance(node, nodes.Getattr) and _is_loop(node.node))
        ):
            yield node
        else:
            yield from _uses_of_loop(node.iter_child_nodes())


def _is_loop(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) and node.name == "loop"


class Inlining(CodeGenerator):
    """Writes the code for a metered template. All but the usual case is left to the sandbox."""

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:  # noqa: N802
        self._namespaces = {each.name for each in node.find_all(nodes.NSRef)}
        super().visit_Template(node, frame)

    def pull_dependencies(self, body: Any) -> None:
        """Jinja would fetch each filter and test anew for every rendering."""

    def visit_Getattr(self, node: Any, frame: Frame) -> None:  # noqa: N802
        if getattr(node.node, "name", None) == f"{_METERED}loop":
            index, length = map(frame.symbols.ref, (_INDEX, _LENGTH))
            self.write(_LOOP_FACTS[node.attr].format(index=index, length=length))
        else:
            self._look_up(node.node, node.attr, "getattr", frame)

    def visit_Getitem(self, node: Any, frame: Frame) -> None:  # noqa: N802
        if isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            self._look_up(node.node, node.arg.value, "getitem", frame)
        else:
            super().visit_Getitem(node, frame)

    def visit_Test(self, node: Any, frame: Frame) -> None:  # noqa: N802
        if node.name in _TESTS and _has_no_arguments(node):
            before, after = _TESTS[node.name]
            self._code(frame, before, node.node, after)
        else:
            self.tests[node.name] = f"environment.tests[{node.name!r}]"
            super().visit_Test(node, frame)

    def visit_Filter(self, node: Any, frame: Frame) -> None:  # noqa: N802
        own, it = node.name.removeprefix(_METERED), self.temporary_identifier()
        is_short = f") is str and len({it}) < {SHORT}"
        self.filters[node.name] = function = f"environment.filters[{node.name!r}]"
        if node.name in (f"{_METERED}text", f"{_METERED}weighed"):
            rest = f"{is_short} else environment.{own}({it}))"
            self._code(frame, f"({it} if type({it} := ", node.node, rest)
        elif own != node.name:
            self._code(frame, f"environment.{own}(", node.node, ")")
        elif node.name == "length" and node.node and _has_no_arguments(node):
            self._code(frame, "len(", node.node, ")")
        elif node.name == "trim" and node.node and _has_no_arguments(node):
            rest = f"{is_short} else {function}({it}))"
            self._code(frame, f"({it}.strip() if type({it} := ", node.node, rest)
        else:
            super().visit_Filter(node, frame)

    def visit_Call(self, node: Any, frame: Frame, forward_caller: bool = False) -> None:  # noqa: N802
        name = node.node.attr if isinstance(node.node, nodes.Getattr) else None
        is_plain = all(isinstance(each, nodes.Const) for each in node.args) and not (
            node.kwargs or node.dyn_args or node.dyn_kwargs or forward_caller
        )
        if name not in SIMPLE_METHODS or not is_plain:
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        it, given = self.temporary_identifier(), [each.value for each in node.args]
        arguments = ", ".join(map(repr, given))
        slowly = f"environment.call(context, environment.getattr({it}, {name!r}), {arguments})"
        rest = f") is str and len({it}) < {SHORT} else {slowly})"
        self._code(frame, f"({it}.{name}({arguments}) if type({it} := ", node.node.node, rest)

    def _look_up(self, owner: Any, key: str, method: str, frame: Frame) -> None:
        it, is_namespace = self.temporary_identifier(), isinstance(owner, nodes.Name)
        is_namespace = is_namespace and owner.name in self._namespaces
        if key in DICT_ATTRIBUTES:
            self._code(frame, f"environment.{method}(", owner, f", {key!r})")
            return
        values, kind = (f"{it}.values", "Namespace") if is_namespace else (it, "dict")
        usual = f"({values}.get({key!r}, absent[{key!r}]) if type({it} := "
        self._code(frame, usual, owner, f") is {kind} else environment.{method}({it}, {key!r}))")

    def _code(self, frame: Frame, *parts: Any) -> None:
        for each in parts:
            self.write(each) if isinstance(each, str) else self.visit(each, frame)


def _has_no_arguments(node: Any) -> bool:
    return not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs)
