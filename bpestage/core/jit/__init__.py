"""Numba kernels that start in a tenth of a second.

Importing Numba and loading a function from its cache takes longer than most stages' work. So Numba
only compiles: the machine code is saved, and later processes load it without Numba.

Inside a kernel every integer is a signed 64-bit one, arrays have one dimension and no negative
indices, and nothing is allocated. docs/development.md has the rest.
"""

from bpestage.core.jit.calling import inline, kernel, prepacked

__all__ = ["inline", "kernel", "prepacked"]
