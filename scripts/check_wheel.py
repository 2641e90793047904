"""Installs the wheel as a user would, and runs the commands of the README and the manual.

Run it with `make test-wheel`. It takes no extras and no pins, so a missing dependency shows.
It needs a C compiler, and either micromamba or the Python to use as its argument.
"""

import os
import random
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import yaml

ROOT = Path(__file__).resolve().parent.parent
NEWEST_PYTHON = "3.15"  # The last that Numba, llvmlite and PyArrow have wheels for.
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def main():
    readme, manual = ((ROOT / page).read_text() for page in ("README.md", "docs/workflow.md"))
    first = found(commands(readme), "commands in README.md")
    configs = found(blocks(readme, "yaml"), "YAML in README.md")
    examples = found(blocks(readme, "python"), "Python in README.md")
    later = found(commands(manual), "commands in docs/workflow.md")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        install(sys.argv[1] if sys.argv[1:] else newest_python(folder), folder)
        (folder / "empty").mkdir()
        os.chdir(folder / "empty")
        for command in first:
            run(command)

        shutil.copytree("config/corpus", "data/cpp")
        shutil.copytree("config/holdout", "data/other")
        config = Path("config/config.yaml")
        shutil.copy(config, "other.yaml")
        everything = yaml.safe_load(config.read_text())
        for text in configs:
            config.write_text(text)
            run("bpestage run")
            for name, section in yaml.safe_load(text).items():
                is_table = isinstance(section, dict)
                everything[name] = everything.get(name, {}) | section if is_table else section
        for text in examples:
            Path("example.py").write_text(text)
            run("python example.py")

        # The manual names results of both the examples and the README's config.
        config.write_text(yaml.safe_dump(everything))
        for command in later:
            run(command)

        (folder / "mixed").mkdir()
        os.chdir(folder / "mixed")
        follow_mixed_tutorial()


def follow_mixed_tutorial():
    """Its blocks in their order, on Python's own code and prose, and made-up Russian."""
    library, rng = Path(sysconfig.get_path("stdlib")), random.Random(0)
    words = ["".join(rng.choices("абвгдеиклмнопрст", k=rng.randint(2, 9))) for _ in range(9000)]
    kinds = {
        "en": list(topics.values()),
        "code": [path.read_text("utf-8") for path in sorted(library.glob("*.py"))],
        "ru": [" ".join(rng.choices(words, k=800)) for _ in range(60)],
    }
    for kind, texts in kinds.items():
        for i, text in enumerate(texts):
            path = Path("data" if i % 5 else "dev", kind, f"{i}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    Path("config").mkdir()
    for language, text in found(
        BLOCK.findall((ROOT / "docs/mixed-tutorial.md").read_text()), "blocks"
    ):
        if language == "yaml":
            with open("config/config.yaml", "a") as config:
                config.write(text)
        else:
            run(text)


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page) if kind == language]


def commands(page):
    """The bpestage and cat lines of shell blocks, then inline code that calls bpestage."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    spans = [span.replace("\n", " ") for span in re.findall("`([^`]+)`", BLOCK.sub("", page))]
    inline = dict.fromkeys(span for span in spans if span.startswith("bpestage "))
    return [*(line for line in lines if line.startswith(("bpestage ", "cat "))), *inline]


def found(items, what):
    return items or sys.exit(f"Found no {what}.")


def newest_python(folder):
    if not shutil.which("micromamba"):
        sys.exit(f"This needs micromamba, or `make test-wheel PYTHON=python{NEWEST_PYTHON}`.")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", folder / "conda"]
    create += ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, f"python={NEWEST_PYTHON}"], check=True)
    return folder / "conda/bin/python"


def install(python, folder):
    """Make a new environment the one that commands find, with no kernel compiled yet."""
    os.environ.pop("PYTHONPATH", None)
    os.environ["BPESTAGE_CACHE"] = str(folder / "kernels")
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    os.environ["PATH"] = f"{folder / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["python", "--version"], check=True)
    subprocess.run(["pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
    subprocess.run(["pip", "install", "--quiet", *folder.glob("*.whl")], check=True)


def run(command):
    print(f"$ {command}", flush=True)
    shell = ["bash", "-e", "-o", "pipefail", "-c", command]
    done = subprocess.run(shell, input="", capture_output=True, text=True, errors="replace")
    # Prose may name a command alone, as in `bpestage verify`. That need only exist.
    is_mention = re.fullmatch(r"bpestage \w+", command) and "arguments are required" in done.stderr
    if is_mention:
        run(f"{command} --help")
    elif done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}`{command}` ended with status {done.returncode}.")


if __name__ == "__main__":
    main()
