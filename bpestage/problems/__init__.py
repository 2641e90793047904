"""Solves problem files: exact BPE, which is the main job, and word BPE.

To follow the main job from a problem file to its hash, read in this order:

1. `Snakefile` includes `workflow/rules/problems.smk`, which has one rule for each step.
2. Each rule runs the module of its name in `bpestage/workflow/stages`: `decode_corpus`,
   `decode_queries`, `train`, `encode` and `fold`.
3. Those stages call this folder. `problem_file` parses the input, `exact` trains and encodes,
   `token_files` stores the results, and `fold` hashes them.
4. `exact` leaves the merging to `bpestage/bpe/engine.py`.
"""
