import pytest

from tests.formats.prose.stand_ins import opened, translated


@pytest.mark.parametrize("suffix", [".html", ".md"])
@pytest.mark.parametrize(
    "code",
    [
        "<%= user.name if a > b %>",
        "<% items.each do |item|\n\n  puts item %>",
        '<?php if ($a->b > 1) { echo "keep"; } ?>',
        "{% capture list %}ol{% endcapture %}",
        "{%- capture url -%}/keep/{{ page.id }}{%- endcapture -%}",
        '{% include note.html content="Run `init`\nfirst" %}',
        "{% liquid\n  assign a = b\n\n  echo a\n%}",
        '{% schema %}{"name": "keep"}{% endschema %}',
        '{{< figure caption="Run `init`" >}}',
        "{{ printf `keep %s` .name }}",
        "{{< highlight go >}}\nfunc main() {}\n\n{{< /highlight >}}",
    ],
)
def test_a_templates_code_is_kept(suffix, code):
    page = f'text {code} text <a href="{code}">text</a>\n'
    assert translated(suffix, page) == page.replace("text", "TEXT")


@pytest.mark.parametrize(
    ("page", "sources"),
    [
        ("Hello <%= name %> and <?php echo $b ?> too", ["Hello <g1/> and <g2/> too"]),
        ("<% if a %>Yes<% else %>No<% end %>", ["Yes", "No"]),
        ("{% capture note %}Read this{% endcapture %}", ["Read this"]),
        *((f"Put `{a}` before `{b}`", ["Put <g1/> before <g2/>"]) for a, b in [("{{", "}}"), ("{%", "%}")]),
        ("Put `<%=` before `%>`", ["Put <g1/> before <g2/>"]),
        ("```\n<?php a();\n```\n\nThen\n\n```\n?>\n```", ["Then"]),
        ('import A from "a";\n\n[TOC]\n\n=== "Tab"\n\n??? note', []),
        ("See [[Home page]], @ann and [[Paper]](a)", ["See <g1/>, <g2/> and <g3>[Paper]</g3>"]),
    ],
)
def test_segments(page, sources):
    assert opened(".md", page).sources == sources


def test_mixed_line_ends_stay():
    assert translated(".md", "a\r\n\r\nb\n\n    c\r") == "A\r\n\r\nB\n\n    c\r"
