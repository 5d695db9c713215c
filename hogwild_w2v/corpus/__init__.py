"""From text, token lists or arrays to a vocabulary and a memory-mapped id stream."""
