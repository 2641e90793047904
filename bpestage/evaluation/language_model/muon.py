"""The Muon optimizer, with which a small transformer beats its 4-gram floor much sooner.

PyTorch's own Muon computes in bfloat16. On a processor without that type, its step takes nearly as
long as the rest of the training.
"""

import torch

_MOMENTUM = 0.95
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # It pushes each singular value towards 1.
_ADAM_SCALE = 0.2  # The usual size of AdamW's update, so that the two take similar learning rates.


class Muon:
    """Moves each weight matrix along the nearest orthogonal matrix to its Nesterov momentum."""

    def __init__(self, matrices: list[torch.Tensor]) -> None:
        self._momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta:
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM))
            matrix.detach().sub_(direction, alpha=rate * _ADAM_SCALE * max(matrix.shape) ** 0.5)


def _orthogonalized(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with its singular values brought close to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:  # A wide matrix has the smaller Gram matrix.
        return _orthogonalized(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
