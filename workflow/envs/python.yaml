# Each rule must name an environment. Ours needs no program but Python: stages run in the interpreter
# that runs Snakemake, because their keys are digests of the code installed there.
channels: [conda-forge]
dependencies: [python>=3.11]
