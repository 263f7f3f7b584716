"""Our code for a template gives the text that Jinja's own gives."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from jinja2.sandbox import ImmutableSandboxedEnvironment

from corpusmill.tasks.chat.sandbox import OverBudgetError, Sandbox

VARIABLES = {
    "m": {"role": " a b ", "items": "own", "n": 2, "list": [{"role": "c"}, "d"], "long": "e " * 900}
}
_NAMES = ["m", "m.list", "m.long", "x", "ns", "ns.v", "nothing", "' f'", "1", "none", "[1, 'g']"]
_FACTS = ["index", "index0", "first", "last", "length", "revindex", "previtem"]
_ONE = [
    "({}).role",
    "({})['role']",
    "({})['items']",
    "({}).absent",
    "({})[0]",
    "(({}) is string)",
    "(({}) is defined)",
    "(({}) is mapping)",
    "(({}) | length)",
    "(({}) | trim)",
    "({}).strip()",
    "({}).split(' ', 1)",
    "f({})",
]
EXPRESSIONS = st.recursive(
    st.sampled_from([*_NAMES, *(f"loop.{each}" for each in _FACTS)]),
    lambda inner: (
        st.builds(str.format, st.sampled_from(_ONE), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["+", "~", "or"]), inner)
    ),
    max_leaves=3,
).filter(lambda text: text != "ns" and "ns " not in text and "ns)" not in text.replace("ns).", ""))
_BLOCKS = [
    "{{% for x in m.list %}}{1}{{% endfor %}}{{{{ {0} }}}}",
    "{{% for x in {0} %}}{1}{{% else %}}{1}{{% endfor %}}",
    "{{% for x in m.list if {0} %}}{1}{{% endfor %}}",
    "{{% for x, y in [(1, 2), (3, 4)] %}}{{% if {0} %}}{{% break %}}{{% endif %}}{1}{{% endfor %}}",
    "{{% set ns.v = {0} %}}{1}",
    "{{% set x %}}{1}{{% endset %}}{{{{ x }}}}",
    "{{{{ x }}}}{{% set x = {0} %}}{1}",
    "{{% filter trim %}} {1} {{% endfilter %}}",
    "{{% macro g() %}}{1}{{% endmacro %}}{{{{ g() }}}}",
]
BODIES = st.recursive(
    EXPRESSIONS.map("{{{{ {} }}}}".format),
    lambda inner: st.builds(str.format, st.sampled_from(_BLOCKS), EXPRESSIONS, inner),
    max_leaves=4,
)


def outcome(render):
    try:
        return [render(**VARIABLES) for _ in range(2)]
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("outer", ["{}", "{{% for x in m.list %}}{}{{% endfor %}}"])
@given(body=BODIES)
def test_any_template_gives_jinjas_text_or_its_error(outer, body):
    start = "{% set ns = namespace(v='h') %}{% macro f(a) %}<{{ a }}>{% endmacro %}"
    source = start + outer.format(body)
    jinja = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
    assume((ours := outcome(Sandbox().compiled(source, {}))) is not OverBudgetError)
    assert ours == outcome(jinja.from_string(source).render)
