"""No example in the manual goes untested. `make test-manual` runs them, and this finds those that it would miss."""

import ast

import pytest
from manual import lesser_checks, quotes
from manual.not_run import NOT_RUN, reason_not_to_run
from manual.pages import CHECKOUT, Block, blocks_of, page


def pages_in(folder):
    return sorted(str(path.relative_to(CHECKOUT)) for path in (CHECKOUT / folder).glob("*.md"))


RUN_ON_THE_LAB = ["README.md", "docs/tutorial.md", *pages_in("docs/guides")]
# These need a real deployment. `make test-deployers` runs the deployers with commands of its own.
ONLY_CHECKED = pages_in("docs/deployers")


def followed_sections():
    """What the suite's calls of `follow` name."""
    trees = [ast.parse(path.read_text()) for path in (CHECKOUT / "tests/manual").glob("test_*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {call.args[0].value for call in calls if getattr(call.func, "attr", None) == "follow"}


def test_the_suite_runs_every_block_or_says_why_it_cannot():
    blocks = [block for name in RUN_ON_THE_LAB for block in page(name).blocks]

    assert {block.section for block in blocks if not reason_not_to_run(block)} == followed_sections()


@pytest.mark.parametrize("name", RUN_ON_THE_LAB)
def test_a_block_that_is_run_is_a_command_a_quote_or_a_named_file(name):
    others = [block for block in page(name).blocks if block.language not in ("sh", "text")]

    assert [block.text for block in others if not block.file_name and not reason_not_to_run(block)] == []


@pytest.mark.parametrize("entry", NOT_RUN, ids=lambda entry: entry.section)
def test_a_block_that_cannot_run_passes_its_lesser_check(entry):
    (block,) = filter(entry.names, blocks_of(entry.section))

    entry.lesser_check(block)


@pytest.mark.parametrize("name", [*RUN_ON_THE_LAB, *ONLY_CHECKED])
def test_the_real_parsers_accept_each_command_and_variable(name):
    for block in page(name).blocks:
        lesser_checks.check(block)


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "echo $(date", "bash"),
        ("sh", "make tset", "no target"),
        ("sh", "ansible-playbook gpufleet.compute.audti", "no playbook"),
        ("sh", "ansible-playbook gpufleet.compute.audit --limti gpu1", "refuses"),
        ("sh", "ansible-playbook gpufleet.compute.audit -e gpu_clod=production", "no variable"),
        ("sh", "ansible-playbook gpufleet.compute.drain \\\n -e gpu_drain_moves=warm", "warm"),
        ("sh", "openstack server create --flavour small train", "refuses"),
        ("sh", "kolla-ansible reconfigure --tag-list nova", "refuses"),
        ("yaml", "all: {vars: {gpu_nova_deployer: kola}}", "kola"),
        ("yaml", "gpu_pools: [{name: t4, profil: T4-4Q}]", "profil"),
        ("ini", "driver = fake", "section"),
    ],
)
def test_the_lesser_checks_notice_a_mistake(language, text, complaint):
    with pytest.raises(Exception, match=complaint):
        lesser_checks.check(Block("a page", language, text))


def test_a_quote_may_leave_out_and_wrap_but_not_invent_or_reorder():
    printed = "POOL  FREE\nt4    4\nserver 032da13f-0d0e-5b8e-9c43-7d0c1f5a2e90 moves live to gpu2.\nDone.\n"
    shortened = "POOL FREE\n...\nserver 6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90 moves\n  live ... gpu2."

    assert quotes.not_printed(shortened, printed) == []
    assert quotes.not_printed("t4 5", printed) == ["t4 5"]
    assert quotes.not_printed("Done.\nPOOL FREE", printed) == ["POOL FREE"]
