"""The go-live recipe of docs/serving.md, run as it is written."""

import configparser
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from service.shops import Caller, until

import alsolike

PAGE = (Path(__file__).parents[2] / "docs/serving.md").read_text(encoding="utf-8")


def test_the_recipe(shop):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    recipe = (
        PAGE.partition("## Going live")[2].replace("/srv/shop", str(shop.folder)).replace("8000", str(port))
    )
    once, unit, storefront, nightly = re.findall(r"```(?:sh|ini)\n(.*?)```", recipe, re.DOTALL)[:4]
    shutil.rmtree("model")
    Path("items.csv").rename("products.csv")
    Path("venv").symlink_to(sys.prefix)
    shop.configure('[train]\nmodel = "item-knn"\n')

    def shell(script):
        return subprocess.check_output(["sh", "-ec", script], env=environment, text=True, timeout=120)

    def answers(api):
        with suppress(httpx2.TransportError):
            return api.get("/health")

    @contextmanager
    def service():
        headers = {"Authorization": f"Bearer {environment['ALSOLIKE_API_KEY']}"}
        command, folder = shlex.split(settings["ExecStart"]), settings["WorkingDirectory"]
        with subprocess.Popen(command, cwd=folder, env=environment) as process:
            try:
                with httpx2.Client(
                    base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False
                ) as http:
                    until(lambda: answers(Caller(http)), 60)
                    yield Caller(http)
            finally:
                process.terminate()
        assert process.returncode == 0

    environment = os.environ | {"no_proxy": "127.0.0.1"}
    shell(once)
    (parser := configparser.ConfigParser()).read_string(unit)
    settings = parser["Service"]
    environment.update([Path(settings["EnvironmentFile"]).read_text().strip().split("=")])
    with service() as api:
        assert json.JSONDecoder().raw_decode(shell(storefront))[0]["items"][3]["price"]
        api.buy("leaver", "mug1")
        first = api.version
        shell(nightly)
        until(lambda: api.version != first)
        assert len(alsolike.load("model").query(42).histories.item) == 4 + 2
        api.delete("users", user="leaver")

    for file in Path("model.live").glob("store.sqlite*"):
        file.unlink()
    assert b"leaver" in Path(shutil.copy("backup.sqlite", "model.live/store.sqlite")).read_bytes()
    with service() as api:
        assert "tea1" not in api.everything()
        assert b"leaver" not in Path("model.live/store.sqlite").read_bytes()
