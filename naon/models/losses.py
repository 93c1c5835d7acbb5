"""Losses, one value for each document.

scores: [documents, matrices, sentences, sentences], from a decoder, sentences in true order.
parts: [documents, sentences]: 0 for padding, else which source text a sentence came from.
    It is 1 throughout, except in an example spliced from several texts, which has no true order
    between its parts.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def _mean(values: Tensor, keep: Tensor) -> Tensor:
    return (values * keep).flatten(1).sum(dim=1) / keep.flatten(1).sum(dim=1).clamp(min=1)


def ascending_pairs(valid: Tensor) -> Tensor:
    """[documents, i, j]: true where i < j and neither is padding."""
    return (valid[:, :, None] & valid[:, None, :]).triu(diagonal=1)


def _placed(parts: Tensor) -> Tensor:
    return (parts > 0) & (parts.amax(dim=1, keepdim=True) == 1)


def pointer_loss(scores: Tensor, parts: Tensor) -> Tensor:
    """Eq. 13: each position picks its sentence."""
    by_position = scores[:, 0].log_softmax(dim=2).diagonal(dim1=1, dim2=2)
    return -_mean(by_position, _placed(parts))


def exclusive_loss(scores: Tensor, parts: Tensor) -> Tensor:
    """Eq. 14: each position picks its sentence, and each sentence its position."""
    return pointer_loss(scores, parts) + pointer_loss(scores.transpose(2, 3), parts)


def before_loss(logits: Tensor, parts: Tensor) -> Tensor:
    """Of each pair, which comes first. logits: [documents, i, j], for "i precedes j"."""
    pairs = ascending_pairs(parts > 0)
    target = torch.where(parts[:, :, None] == parts[:, None, :], 1.0, 0.5)
    return _mean(F.binary_cross_entropy_with_logits(logits, target, reduction="none"), pairs)


def neighbour_loss(successor: Tensor, predecessor: Tensor, parts: Tensor) -> Tensor:
    """Each sentence picks the one after it and the one before it, or itself at an end."""
    index = torch.arange(parts.size(1), device=parts.device)
    linked = (parts[:, 1:] == parts[:, :-1]).long()
    after, before = index + F.pad(linked, (0, 1)), index - F.pad(linked, (1, 0))
    forward = F.cross_entropy(successor.transpose(1, 2), after, reduction="none")
    backward = F.cross_entropy(predecessor, before, reduction="none")
    return _mean(forward + backward, parts > 0)


def joint_loss(scores: Tensor, parts: Tensor) -> Tensor:
    """The exclusive loss and the pair heads' losses, for `PairNad`."""
    return _joined(
        exclusive_loss(scores, parts),
        before_loss(scores[:, 1], parts),
        neighbour_loss(scores[:, 2], scores[:, 3], parts),
        parts,
    )


def imitation_loss(scores: Tensor, taught: Tensor, parts: Tensor) -> Tensor:
    """`joint_loss`, with another model's scores, `taught`, in place of the true order."""
    valid = parts > 0

    def choice(matrix: int, dim: int) -> Tensor:
        own, target = (s[:, matrix].log_softmax(dim) for s in (scores, taught))
        return _mean(F.kl_div(own, target, reduction="none", log_target=True).sum(dim), valid)

    before = F.binary_cross_entropy_with_logits(
        scores[:, 1], taught[:, 1].sigmoid(), reduction="none"
    )
    pairs = ascending_pairs(valid)
    return _joined(
        choice(0, 2) + choice(0, 1), _mean(before, pairs), choice(2, 2) + choice(3, 1), parts
    )


def _joined(positions: Tensor, before: Tensor, neighbours: Tensor, parts: Tensor) -> Tensor:
    total = 0.5 * positions + 2.0 * before + 0.5 * neighbours
    # A long document costs more to read and holds more to learn, so it weighs more.
    return total * ((parts > 0).sum(dim=1) / 6).sqrt()
