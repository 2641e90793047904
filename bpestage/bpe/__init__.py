"""Byte-pair encoding itself: learning merges, and applying them to one pre-token.

To follow the main job, which is exact BPE on a problem file, read in this order:

1. `Snakefile` includes `workflow/rules/problems.smk`, which has one rule for each step.
2. Each rule runs the module of its name in `bpestage/workflow/stages`: `decode_corpus`,
   `decode_queries`, `train`, `encode` and `fold`.
3. Those stages call `bpestage.problems`, whose `exact` module drives `engine.Engine` here.

Start with `engine`. `engine_state` explains its memory, and the other `engine_*` modules hold its
kernels. `ranks`, `symbols`, `lanes` and `pretoken_merge` encode pre-tokens for a tokenizer.
"""
