"""Inverting a positive definite matrix by matrix products, which are several times faster than LAPACK on some CPUs."""

import torch
from torch import Tensor

from recbole_gencf.ops.tensors import product

SMALL = 512


def positive_definite_inverse(matrix: Tensor) -> Tensor:
    """By halves: for `[[A, B], [B', D]]`, invert `A` and its Schur complement `D - B' A^-1 B`."""
    if len(matrix) <= SMALL or not matrix.is_cpu:
        return torch.cholesky_inverse(torch.linalg.cholesky(matrix)).T  # it is symmetric, and comes by columns
    half, inverse = len(matrix) // 2, torch.empty_like(matrix)
    first, across = positive_definite_inverse(matrix[:half, :half]), matrix[half:, :half].contiguous()
    solved = product(across, first)  # B' A^-1
    inverse[half:, half:] = second = positive_definite_inverse(matrix[half:, half:] - product(solved, across))
    solved = solved.T.contiguous()
    inverse[:half, half:] = corner = product(solved, second).neg_()
    inverse[half:, :half], inverse[:half, :half] = corner.T, first.sub_(product(corner, solved))
    return inverse
