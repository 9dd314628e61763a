"""Write the sample of a new format: `python tests/formats/make.py`. Samples of released formats never change.

Each model is trained on a tiny simulated shop, and kept with the answers that it gave.
"""

import json
import shutil
import tempfile
from pathlib import Path

import polars as pl

import alsolike
from alsolike.simulation import Shop
from alsolike.storage import FORMAT
from alsolike.training import MODELS


def answers(rec):
    user, item = "c00007@example.com", rec.top(1)["item"][0]
    lists = [rec.recommend(user, 3), rec.recommend(cart=[item], n=3), rec.similar(item, 3), rec.top(3)]
    return {
        "items": [item for table in lists for item in table["item"]],
        "numbers": [score for table in lists for score in table["score"]] + [rec.predict(user, item)],
    }


if __name__ == "__main__":
    shop, address = Shop(users=25, products=24, days=60), pl.col("user") + "@example.com"
    events, profiles = (table.with_columns(address) for table in (shop.events(700), shop.profiles))
    data = alsolike.read(events, items=shop.items.drop("image", "description"), profiles=profiles)
    with tempfile.TemporaryDirectory() as folder:
        for model in MODELS:
            rec = alsolike.train(data, model, {"factors": 4} if model in ("als", "mf") else {})
            rec.save(Path(folder, model))
            Path(folder, f"{model}.json").write_text(json.dumps(answers(rec)))
        shutil.make_archive(str(Path(__file__).with_name(f"models-{FORMAT}")), "xztar", folder)
