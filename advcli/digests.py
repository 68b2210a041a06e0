"""The one hash behind cache keys, fingerprints and the record of a folder's files."""

import hashlib


def digest(*parts: str | bytes) -> str:
    """SHA-256 of the parts. Each is preceded by its length, so ("ab", "c") and ("a", "bc") differ."""
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(len(data).to_bytes(8))
        total.update(data)
    return total.hexdigest()
