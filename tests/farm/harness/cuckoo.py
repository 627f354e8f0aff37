"""Cuckoo Cycle proofs, checked with code that shares nothing with pow/ or kernels/."""

import hashlib
import re
import struct
from collections import defaultdict

CYCLE_LENGTH = 42
U64_MAX = 2**64 - 1


def blake2b(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def _rotate(word, bits):
    return (word << bits | word >> 64 - bits) & U64_MAX


def _sip_rounds(a, b, c, d, count):
    for _ in range(count):
        a = a + b & U64_MAX
        c = c + d & U64_MAX
        b = _rotate(b, 13) ^ a
        d = _rotate(d, 16) ^ c
        a = _rotate(a, 32) + d & U64_MAX
        c = c + b & U64_MAX
        b = _rotate(b, 17) ^ c
        d = _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


def _siphash_chain(keys, words):
    """The output after each word, the state running on from one to the next."""
    a, b, c, d = keys
    outputs = []
    for word in words:
        a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
        a, b, c, d = _sip_rounds(a ^ word, b, c ^ 0xFF, d, 4)
        outputs.append(a ^ b ^ c ^ d)
    return outputs


class Algorithm:
    """One of cuckatooN and cuckarooN."""

    def __init__(self, name):
        variant, bits = re.fullmatch(r"(cuckatoo|cuckaroo)(\d+)", name).groups()
        self.name = name
        self.edge_bits = int(bits)
        self._paired = variant == "cuckatoo"

    def _ends(self, keys, edge):
        if self._paired:
            words = [_siphash_chain(keys, [2 * edge + side])[0] for side in (0, 1)]
        else:
            block = _siphash_chain(keys, range(edge & ~63, (edge | 63) + 1))
            word = block[63] ^ (block[edge % 64] if edge % 64 < 63 else 0)
            words = [word, word >> 32]
        return [word % 2**self.edge_bits for word in words]

    def _partners(self, nodes):
        """For each edge, the one other edge that meets it on this side; or None."""
        groups = defaultdict(list)
        for position, node in enumerate(nodes):
            groups[node >> 1 if self._paired else node].append(position)
        partner = {}
        for group in groups.values():
            if len(group) != 2 or (self._paired and nodes[group[0]] == nodes[group[1]]):
                return None
            partner[group[0]], partner[group[1]] = group[1], group[0]
        return partner

    def is_cycle(self, hashed, proof):
        """Whether the proof is a 42-cycle in the graph of these bytes, nonce included."""
        if len(proof) != CYCLE_LENGTH or list(proof) != sorted(set(proof)):
            return False
        if proof[-1] >= 2**self.edge_bits:
            return False
        keys = struct.unpack("<4Q", blake2b(hashed))
        sides = [self._partners(nodes) for nodes in zip(*(self._ends(keys, i) for i in proof))]
        if None in sides:
            return False
        position, visited = 0, set()
        for step in range(CYCLE_LENGTH):
            visited.add(position)
            position = sides[step % 2][position]
        return len(visited) == CYCLE_LENGTH

    def proof_hash(self, proof):
        mask = 2**self.edge_bits - 1
        packed = sum((edge & mask) << i * self.edge_bits for i, edge in enumerate(proof))
        return blake2b(packed.to_bytes((len(proof) * self.edge_bits + 7) // 8, "little"))


def grin_input(pre_pow, nonce):
    return pre_pow + nonce.to_bytes(8, "big")


def tari_input(mining_hash, nonce):
    return nonce.to_bytes(8, "big") + mining_hash


def grin_difficulty(proof_hash):
    """The unscaled difficulty, which is what nodes and pools compare a share with."""
    return min(2**64 // max(int.from_bytes(proof_hash[:8], "big"), 1), U64_MAX)


def tari_difficulty(proof_hash):
    return min((2**256 - 1) // max(int.from_bytes(proof_hash, "big"), 1), U64_MAX)
