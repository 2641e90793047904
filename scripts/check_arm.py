"""Solves, trains and encodes on an emulated aarch64, and compares with this machine's results.

Run it with `make test-arm`. It needs micromamba, and Debian's qemu-user and libc6-arm64-cross.
Elsewhere, set QEMU_LD_PREFIX to a folder that has aarch64's glibc in lib/.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.corpora import awkward, real_texts

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-arm"
GLIBC = Path(os.environ.get("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu"))
# Ours, because pip judges a dependency's markers by the Python that runs it.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def main():
    qemu = shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static")
    if not qemu:
        sys.exit("This needs qemu-aarch64, which Debian has in qemu-user.")
    if not (GLIBC / "lib/ld-linux-aarch64.so.1").exists():
        sys.exit(f"{GLIBC} has no glibc: install Debian's libc6-arm64-cross or set QEMU_LD_PREFIX.")
    install()
    emulated = [qemu, "-L", GLIBC, ENVIRONMENT / "bin/python"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_corpus(folder / "corpus")
        different = 0
        for name, arguments, file in cases(folder / "corpus"):
            native = result([sys.executable], folder / "native", arguments, file)
            same = native == result(emulated, folder / "arm", arguments, file)
            print(f"{'same' if same else 'DIFFERENT'}: {name}, {len(native):,} bytes", flush=True)
            different += not same
    if different:
        sys.exit(f"{different} results differ on aarch64.")


def install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # Snakemake runs no kernel, and some of its dependencies have no wheels.
    wanted = [each for each in project["dependencies"] if not each.startswith("snakemake")]
    recipe = "\n".join([PYTHON, *wanted, (ROOT / "constraints.txt").read_text()])
    ready = ENVIRONMENT / "ready"
    if ready.exists() and ready.read_text() == recipe:
        return
    if not shutil.which("micromamba"):
        sys.exit("This needs micromamba, to get conda-forge's Python for aarch64.")
    shutil.rmtree(ENVIRONMENT, ignore_errors=True)
    create = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--platform=linux-aarch64"]
    create += ["--override-channels", "--channel", "conda-forge", "--prefix", ENVIRONMENT]
    subprocess.run([*create, f"python={PYTHON}", "libstdcxx"], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
    pip += ["--target", ENVIRONMENT / f"lib/python{PYTHON}/site-packages"]
    # Given a platform, pip does not infer that wheels for an older glibc fit too.
    pip += [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 29)]
    subprocess.run([*pip, "--constraint", "constraints.txt", *wanted], cwd=ROOT, check=True)
    ready.write_text(recipe)


def write_corpus(folder):
    """Long documents, since the splitters use vectors only where 64 bytes remain."""
    rng = random.Random(0)
    texts = [text.encode() for text in real_texts()]
    texts.append(b"".join(awkward(rng, 100) for _ in range(200)))
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_bytes(text)
    print(f"The corpus has {sum(map(len, texts)):,} bytes.", flush=True)


def cases(corpus):
    """A name, a command's arguments, and the file to compare, or None for what it prints."""
    for problem in sorted((ROOT / "config/problems").iterdir()):
        yield f"the hash of {problem.name}", ["solve", problem], None
    for split in ("gpt2", "cl100k", "code"):
        train = ["train", corpus, "--vocab-size", "4000", "--split", split, "-o", split]
        encode = ["encode", split, corpus, "-o", f"{split}.bin"]
        for arguments, file in (train, f"{split}/tokenizer.json"), (encode, f"{split}.bin"):
            yield file, arguments, file


def result(python, folder, arguments, file):
    folder.mkdir(exist_ok=True)
    env = os.environ | {"PYTHONPATH": str(ROOT), "BPESTAGE_CACHE": str(ENVIRONMENT / "kernels")}
    command = [*python, "-m", "bpestage", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
    if done.returncode:
        sys.stderr.buffer.write(done.stderr)
        sys.exit(f"{folder.name}: bpestage {arguments[0]} ended with status {done.returncode}.")
    return (folder / file).read_bytes() if file else done.stdout


if __name__ == "__main__":
    main()
