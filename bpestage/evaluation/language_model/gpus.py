"""Gives each training on a machine a GPU of its own. Importing this module loads PyTorch."""

import errno
import os
import socket
import time
from functools import cache

import torch

from bpestage.core.digests import digest_value

_SECONDS_BETWEEN_TRIES = 1


def gpu_count() -> int:
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


@cache
def own_device() -> str:
    """PyTorch's name for the CPU, or for a GPU that is this process's until it ends.

    If other trainings hold all the GPUs, this waits for one of them to end.
    """
    if not gpu_count():
        return "cpu"
    while (index := next(filter(_claim, range(gpu_count())), None)) is None:
        time.sleep(_SECONDS_BETWEEN_TRIES)
    torch.cuda.set_device(index)
    return "cuda"


def _claim(index: int) -> bool:
    # A scheduler may give each job a slice of one GPU, and the slices may report the same UUID.
    device = torch.cuda.get_device_properties(index)
    is_slice = "MIG" in device.name
    where = [os.environ.get("CUDA_VISIBLE_DEVICES", ""), index] if is_slice else []
    name = digest_value([*where, str(device.uuid)])
    # Only one socket can have a name in Linux's abstract namespace, and no file is left behind.
    with socket.socket(socket.AF_UNIX) as claim:
        try:
            claim.bind(f"\0bpestage-gpu-{name}")
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
            raise
        claim.detach()  # The socket stays open as long as PyTorch holds the GPU's memory.
    return True
