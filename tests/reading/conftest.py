import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file. In text, " / " separates rows."""

    def save(content, name="events.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else content.replace(" / ", "\n").encode(encoding)
        )
        return path

    return save
