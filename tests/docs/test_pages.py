import re
import runpy
import sys

import pytest
from command_reference import COMMANDS, PAGE, reference
from helpers.manual import PAGES, ROOT
from helpers.splits import published

import leafdata
from leafdata.core.findings import KINDS
from leafdata.core.recipe import Recipe
from leafdata.curate.duplicates.groups import RULES

MANUAL = "\n".join(text for path, text in PAGES.items() if path != PAGE)


def test_every_command_function_finding_rule_and_key_is_in_the_manual():
    assert [name for name in COMMANDS if f"leafdata {name}" not in MANUAL] == []
    keys = [
        key
        for name, section in Recipe().model_dump().items()
        for key in (section if isinstance(section, dict) else [name])
    ]
    assert [name for name in [*leafdata.__all__, *KINDS, *RULES, *keys] if f"{name}`" not in MANUAL] == []


def test_the_command_reference_is_the_command_lines_own():
    assert PAGES[PAGE] == reference(), "run python tests/command_reference.py"


def test_every_option_in_the_manual_exists():
    for name, rest in re.findall(r"leafdata ([a-z-]+)( [^`#\n]*)", MANUAL):
        if used := set(re.findall(r"(?<= )--?[a-z][a-z-]*", rest)):
            assert used <= {flag for option in COMMANDS[name].params for flag in option.opts}, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", PAGES[page]):
        assert (page.parent / target).exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in (page.parent / target).read_text(
            "utf-8"
        ).lower().replace("-", " ")


@pytest.mark.slow
def test_the_example_repairs_a_split(monkeypatch, capsys):
    source = published(dict.fromkeys(range(9), (2, 0, 1)) | {10: (0, 1, 0), 11: (0, 0, 1)})
    monkeypatch.setattr(sys, "argv", ["", str(source), "repaired"])
    runpy.run_path(ROOT / "examples/repair_a_split.py")
    said = capsys.readouterr().out
    assert "9 more may show" in said
    assert said.endswith("After: 0 of 2 held-out images have a copy in train.\n")
