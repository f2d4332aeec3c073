"""What `make install` and `make dist` give, and that the README's commands work."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, SOURCE

pytestmark = pytest.mark.slow_unsanitized

HERE = Path(__file__).parent
TOOLS = sorted(path.name for path in (BUILD / "bin").glob("pkft-*"))


def make(*words):
    command = ["make", "--silent", "--no-print-directory", "--directory", BUILD, *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "any préfix"
    make("install", f"prefix={folder}")
    yield folder
    make("uninstall", f"prefix={folder}")
    assert [path for path in folder.rglob("*") if not path.is_dir()] == []


def test_an_installation_restores_and_can_be_built_against(lab, prefix):
    make("wheel")
    (wheel,) = BUILD.glob("pkft-*.whl")
    lab.gpu = None
    lab.plain(
        [HERE / "use-installation", BUILD / "examples/kvcache/kvcache", wheel],
        PATH=f"{prefix}/bin:{os.environ['PATH']}",
        PKG_CONFIG_PATH=prefix / "lib/pkgconfig",
    ).succeeded()


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def complete(prefix, tool, *words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        read -r _ _ function _ < <(complete -p "$1" | sed 's/-o [a-z]* //g')
        "$function"; printf '%s\\n' "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions" / tool
    return subprocess.check_output(
        ["bash", "-c", script, file, tool, *words],
        text=True,
        env={"PATH": f"{prefix}/bin:/usr/bin:/bin"},
    ).split()


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_has_help_a_version_a_manual_page_and_completion(prefix, tool):
    program = prefix / "bin" / tool
    version = subprocess.check_output([program, "--version"], text=True)
    assert re.match(rf"{tool} .*\d+\.\d+\.\d+", version)
    usage = subprocess.check_output([program, "--help"], text=True)
    options = options_in("\n".join(re.findall(r"^ +-.*?(?:  |$)", usage, re.MULTILINE)))
    page = (prefix / f"share/man/man1/{tool}.1").read_text().replace("\\-", "-")
    assert options <= options_in(page)
    if tool != "pkft-logd":
        assert "Examples:" in usage
        assert options
        assert options <= set(complete(prefix, tool, "--"))


def test_the_manual_names_every_setting_and_function(prefix):
    settings = set(re.findall(r'\{"(PKFT_\w+)"', (SOURCE / "common/settings.c").read_text()))
    functions = set(
        re.findall(r"PKFT_API .*\b(pkft_\w+)\(", (prefix / "include/pkft.h").read_text())
    )
    for page, names in (("man7/pkft.7", settings), ("man3/pkft.h.3", functions)):
        assert len(names) > 10
        assert names <= set(re.findall(r"\w+", (prefix / "share/man" / page).read_text()))


def test_the_dist_tarball_has_every_file():
    if not (SOURCE / ".git").exists():
        pytest.skip("the sources are not in a repository")
    tracked = subprocess.check_output(["git", "-C", SOURCE, "ls-files"], text=True).splitlines()
    words = make("--eval", "words: ; @printf '%s\\n' $(DISTFILES)", "words").split()
    shipped = {(SOURCE / word).resolve() for word in words} | {
        (BUILD / word).resolve() for word in words
    }
    missing = [name for name in tracked if not shipped & {SOURCE / name, *(SOURCE / name).parents}]
    assert missing == [".gitignore"]
