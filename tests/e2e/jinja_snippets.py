"""Small templates that between them use every part of Jinja that we support."""

VARIABLES = {
    "text": "  Héllo, 野 World\u3000\n",
    "numbers": [3, 1, 2, 1],
    "people": [{"name": "bo", "age": 3, "pet": {"kind": "cat"}}, {"name": "Al", "age": 5}, {"name": "Cy", "age": 0}],
    "schema": {"type": "array", "items": {"z": None, "a": [True, 1.0, -2, {}], "é<": '"\\\n\x01\x7f🦩'}, "enum": []},
    "nothing": None,
}

WHITESPACE = [
    "a\n",
    "a\r\nb\rc\n\n",
    "  {% if true %}\n  a\n  {% endif %}\n  b",
    "a {% if true %} b {% endif %} c",
    "a\n  {%+ if true +%}\n b {%- endif -%} \n c",
    "a \n {{- 1 -}} \n b\n  {{ 2 }}\n {{+ 3 }}",
    "a\n  {# note #}\nb {#- note -#} c {#+ note +#}\nd{##}",
    "{% if true %}\n\t{% if true %}  {% endif %}\n{% endif %}",
    "{ a } {{ '}}' }} {{ {'a': {'b': 1}} }} %} {",
    "  {% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
]

STATEMENTS = [
    "{% for n in numbers %}{% if n == 1 %}a{% elif n == 2 %}b{% else %}c{% endif %}{% endfor %}",
    "{% for n in numbers %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.length] }}{% endfor %}",
    "{% for n in numbers if n > 1 %}{{ [loop.first, loop.last, loop.previtem, loop.nextitem] }}{% endfor %}",
    "{% for n in missing %}a{% else %}b{% endfor %}{% for c in 'é野' %}{{ c }}.{% endfor %}",
    "{% for n in numbers %}{% if n == 1 %}{% continue %}{% elif n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}",
    "{% for a in 'xy' %}{% for b in numbers %}{{ loop.index }}{% break %}{% endfor %}{{ loop.index }}{% endfor %}",
    "{% for k, v in schema.items() %}{{ k }}={{ v }};{% endfor %}{% for k in schema %}{{ k }}{% endfor %}",
    "{% for (a, b) in [(1, 2), 'xy'] %}{{ b }}{{ a }}{% endfor %}{% set a, b = 1, 2 %}{{ a + b }}",
    "{% set x = 0 %}{% for n in numbers %}{{ x }}{% set x = n %}{{ x }}{% endfor %}{{ x }}",
    "{% if true %}{% set x = 1 %}{% endif %}{{ x }}{% set text = 2 %}{{ text }}",
    "{% set s = namespace({'a': 1}, n=0) %}{% for n in [1, 2] %}{% set s.n = s.n + n %}{% endfor %}{{ s.n, s.a, s.b }}",
    "{% set x | trim | upper %} a{% set y = 1 %} {% endset %}[{{ x }}{{ y }}]",
    "{% filter upper | replace('A', 'b') %}a{{ 'c' }}{% endfilter %}",
    "{% macro f(a, b=a ~ '!', c=none) %}{{ [a, b, c] }}{% endmacro %}{{ f(1) }}{{ f(1, c=2) }}{{ f() }}{{ f(1, x) }}",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(30)|length }}{{ f is callable }}",
    "{% macro f() %}{{ x }}{{ n }}{% set x = 2 %}{% endmacro %}{% for n in [1] %}{{ f() }}{% endfor %}",
    "{% macro f() %}{{ x }}{% endmacro %}{% set x = 1 %}{{ f() }}",
]

EXPRESSIONS = [
    r"""'a\n\t\\\'\x41\u00e9\U0001F9A9\101' "b" """,
    r"""["it's", 'a"b', 'a\'"', '\n\x00\x7f\xa0\u200bé', (), (1,), {1: 2, 'a': none, 1: 3}, [1,],]""",
    "1.0, 1e3, 1.5e-7, 1e16, 123456789012345.0, 0.0001, 0.1 + 0.2, -0.0, True, false, None",
    "7 // 2, -7 // 2, 7 % -2, -7 % 2, 7 / 2, 7.5 // 2, -7.5 % 2, 1 // 0.1, 2 ** 10, 2 ** -1, 2 ** 3 ** 2, true + 1",
    "1 + 2 * 3 - 4, 2 * 3 ~ 4, -2|abs, - - 1, +1, -1.5|abs, (1 + 2) * 3, 1 ~ none ~ missing",
    "'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,) + (2,)",
    "1 < 2 < 3, 3 > 2 > 2, 1 == 1.0, 1 == true, 'a' != 'b', 'a' <= 'B', [1, 2] < [1, 3], [1] >= [1], [1] == (1,)",
    "{'a': 1, 'b': 2} == {'b': 2, 'a': 1}, {'a': 1} == {'a': 2}, missing == none, missing == other",
    "'野' in text, '' in text, 4 not in numbers, 'type' in schema, 'a' in missing, not 1 in numbers",
    "0 or 'a', 1 and [], '' and missing.x, 1 or missing.x, not {}, not 0.0, not 'a' == 'b'",
    "'a' if 0 else 'b' if 0 else 'c', 'a' if 0",
    "numbers[0], numbers[-1], numbers[9], numbers.1, [[1, 2]].0.1, text[3], text[-2], nothing.a, nothing[0], text.a",
    "numbers[1:], numbers[:-1], numbers[::-1], numbers[3:0:-2], numbers[-9:9:3], numbers[2:1], (1, 2)[1:], [][::-1]",
    "text[3:10], text[::-1], text[-3:], text[:99], text[5:2], text[::4]",
    "schema['items'].z, schema.items is mapping, schema['items'] is mapping, schema['keys']()|list",
    "schema.get('type'), schema.get('x'), schema.get('x', 1), schema.values()|first",
    "text.strip(), text.lstrip(), text.rstrip(), text.strip(' Hé\n'), text|trim, 'xax'|trim('x'), missing|trim",
    "text.split(), text.split(none, 1), text.split('l'), text.split('l', 1), ''.split(), ''.split(',')",
    "text.rsplit('l', 1), text.rsplit(none, 1), 'aaa'.rsplit('aa'), 'a\r\nb\n\nc\u2028d\n'.splitlines()",
    "text.startswith('  H'), text.endswith(('a', '\n')), text.find('W'), text.find('z'), text.count('l')",
    "'ab'.removeprefix('a'), 'ab'.removesuffix('b'), 'ab'.removesuffix('a'), '-'.join(['a', 'b']), 'é'.count('')",
    "text.replace('l', 'L', 2), 'aé'.replace('', '-'), 121|replace(1, 3), text|replace('l', '', count=1)",
    "text.upper(), text.lower(), 'éA b'.capitalize(), text|upper, true|lower, 'aB'|capitalize",
    "'a\n\nb\n'|indent, 'a\n\nb'|indent(2, true), 'a\n\nb'|indent('> ', blank=true)",
    "text|length, numbers|count, schema|length, missing|length, text|first, numbers|last, []|first, schema|first",
    "missing|default('a'), nothing|default('a'), ''|d('a', true), missing|default",
    "' 12 '|int, '1.9'|int, 'a'|int, 'a'|int(7), -1.9|int, nothing|int, '1e2'|float, 'a'|float, 1|float, true|int",
    "schema|string, nothing|string, missing|string, 'ab'|list, schema|list, schema|items|list, missing|items|list",
    "numbers|join, numbers|join(', '), people|join('/', attribute='name'), numbers|reverse|list, 'aé'|reverse",
    "people|map(attribute='age')|list, people|map(attribute='pet', default=0)|list, ['a ']|map('trim')|list",
    "people[:1]|map(attribute='pet.kind')|list, ['a']|map('replace', 'a', 'b')|list, nothing|map('trim')|list",
    "numbers|select('odd')|list, numbers|reject('in', [1, 2])|list, [0, 1]|select|list, numbers|select('>', 1)|list",
    "people|selectattr('pet', 'defined')|list, people|rejectattr('age')|list, people|selectattr('age', 'eq', 5)|list",
    "numbers|sort, people|sort(attribute='name'), ['b', 'A', 'a']|sort(true), ['b', 'C']|sort(case_sensitive=true)",
    "schema|dictsort|map('first')|list, {'a': 2, 'b': 1}|dictsort(by='value'), ['a', 'A', 1, '1']|unique|list",
    "numbers|min, numbers|max, people|max(attribute='age'), []|max, numbers|sum, people|sum('age', 1)",
    "schema|tojson",
    "schema|tojson(indent=2)",
    "schema|tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':'))",
    "{1: (2,), none: '\b\f\v'}|tojson|safe",
    "range(3)|list, range(1, 3)|list, range(3, -1, -2)|list, range(0)|list, dict(a=1), dict({'a': 1}, a=2)",
    "('ab' * 30 ~ 'aab' * 30 ~ 'c').split('aab' * 12 ~ 'c'), ('a' * 90).split('a' * 40), 'a' * 40 ~ 'b' in 'a' * 90",
    "strftime_now('%Y')|int > 2000, strftime_now('%d %b')|length",
    "4 is even, 4 is odd, 9 is divisibleby 3, 9 is divisibleby(2), 1 is in numbers, 1 is sameas true, 1 is not ne 1",
    "1 is lt 2, 1 is le 0, 1 is gt 2, 1 is ge 1, 1 is equalto 1 and 2 is greaterthan 1, none is sameas none",
]

TYPE_TESTS = "defined undefined none boolean true false integer float number string mapping iterable sequence".split()

SOUND = [
    *WHITESPACE,
    *STATEMENTS,
    *("{{ " + expression + " }}" for expression in EXPRESSIONS),
    *(
        "{% for v in [missing, none, true, false, 0, 1, 1.0, '', [], (), {}] %}{{ v is " + test + " }} {% endfor %}"
        for test in TYPE_TESTS
    ),
]

FAULTY = [
    *("{{ a", "{{ }}", "{{ 'a }}", "{# a", "{{ a b }}", "{{ (a }}", "{{ a ? b }}", "{{ '\\x4' }}", "{{ f(a=1, 2) }}"),
    *(
        "{% if a %}",
        "{% endif %}",
        "{% if a %}{% endfor %}",
        "{% break %}",
        "{% raw %}a",
        "{% what %}",
        "{% set 1 = 2 %}",
    ),
    *("{{ missing.a }}", "{{ missing[0] }}", "{{ missing() }}", "{{ missing + 1 }}", "{{ missing|tojson }}"),
    *("{{ 'a' + 1 }}", "{{ 1 < 'a' }}", "{{ 1 / 0 }}", "{{ 1 % 0 }}", "{{ 1 in 'a' }}", "{{ 'a' in nothing }}"),
    *("{{ nothing[1:] }}", "{{ numbers[::0] }}", "{{ nothing|length }}", "{{ numbers|items|list }}", "{{ -text }}"),
    *("{{ text.split('') }}", "{{ text|trim(1, 2) }}", "{{ text|trim(what=1) }}", "{{ '-'.join([1]) }}"),
    *("{{ numbers.append(1) }}", "{{ schema.update({}) }}", "{{ range(1000000) }}", "{{ 1|what }}", "{{ 1 is what }}"),
    *("{% for a in nothing %}{% endfor %}", "{% set a, b = [1] %}", "{% set schema.a = 1 %}"),
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
]
