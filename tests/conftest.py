"""Fixtures that any test may use."""

import pytest


@pytest.fixture
def write_files(tmp_path):
    """Create files under `tmp_path` from a mapping of names to text or bytes, and return that folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write
