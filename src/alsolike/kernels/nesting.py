"""Measuring JSON before a recursive parser is let loose on it."""

from alsolike.kernels.jit import Bytes, kernel

QUOTE, BACKSLASH, NEWLINE = b'"\\\n'
OPEN, CLOSE = b"{}"  # square brackets differ from these in one bit


@kernel
def deepest(text: Bytes) -> int:
    """How far brackets nest outside strings."""
    depth = most = 0
    quoted = escaped = False
    for byte in text:
        if quoted:
            quoted = byte != NEWLINE and (escaped or byte != QUOTE)
            escaped = quoted and not escaped and byte == BACKSLASH
        elif byte == QUOTE:
            quoted = True
        elif byte | 32 == OPEN:
            depth += 1
            most = max(most, depth)
        elif byte | 32 == CLOSE:
            depth = max(depth - 1, 0)
    return most
