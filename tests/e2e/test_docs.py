"""The commands of the README and the replay guide work as printed, and links lead somewhere."""

import re

import pytest
from harness import BUILD, SOURCE

PAGES = [SOURCE / "README.md", *SOURCE.glob("docs/*.md"), *SOURCE.glob("examples/**/README.md")]


@pytest.mark.slow_unsanitized
@pytest.mark.parametrize("page", ["README.md", "docs/replay.md"])
def test_the_commands_end_with_an_undisturbed_runs_output(lab, page):
    """The commands of ./bootstrap are what runs this test. Cuts by count make sure of an epoch
    before the fault, however busy the machine is."""
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
    script = "".join(block for block in blocks if "./bootstrap" not in block)
    expected = lab.plain([BUILD / "examples/kvcache/kvcache"]).succeeded().output
    (lab.folder / "build").symlink_to(BUILD)
    lab.gpu = None
    outcome = lab.plain(["bash", "-euc", script], PKFT_KEEP="", PKFT_INTERVAL="108launches")
    assert expected in outcome.succeeded().output
    assert "error 214" in outcome.errors
    (run,) = lab.inspect("list", log=lab.folder / "pkft-log")["runs"]
    assert run["state"] == "finished"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (SOURCE / "README.md").read_text()))
    assert listed == {page.name for page in SOURCE.glob("docs/*.md")}
