import shutil

import pytest
from service.shops import Shop, write_files


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_files(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert Shop(folder).train() == 0
    return folder


@pytest.fixture
def shop(trained, tmp_path, monkeypatch):
    """Files and a trained model, with the default store."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for name in ("ALSOLIKE_STORE", "ALSOLIKE_API_KEY", "ALSOLIKE_SECRET"):
        monkeypatch.delenv(name, raising=False)
    with Shop(tmp_path) as shop:
        yield shop


@pytest.fixture(params=["sqlite", "postgres"])
def any_shop(request, shop, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("ALSOLIKE_STORE", request.getfixturevalue("postgres").new_database())
    return shop
