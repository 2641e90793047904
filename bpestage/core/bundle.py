"""Where the workflow and the examples are: inside a wheel, or at the top of a checkout."""

from pathlib import Path


def bundle() -> Path:
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def snakefile() -> str:
    """Return the path of the Snakefile that comes with bpestage.

    Use it as the `snakefile:` of a Snakemake `module`, to run bpestage within your own workflow.

    Examples:
        >>> Path(snakefile()).name
        'Snakefile'
    """
    return str(bundle() / "Snakefile")
