"""What a shop would write instead of `alsolike serve`: FastAPI around implicit's ALS. Run by service.py."""

import os

import numpy as np
import polars as pl
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

pairs = pl.read_parquet(os.environ["PAIRS"])
users, items = (pairs[name].unique().sort().to_list() for name in ("user", "item"))
rows, columns = (pairs[name].rank("dense").to_numpy() - 1 for name in ("user", "item"))
matrix = csr_matrix((np.ones(len(pairs), np.float32), (rows, columns)))
row_of = {user: row for row, user in enumerate(users)}
model = AlternatingLeastSquares(factors=64, iterations=3, num_threads=1)
model.fit(matrix, show_progress=False)
app = FastAPI()


@app.get("/health")
async def health():
    return {"status": "ok"}


@app.get("/v1/recommend")
async def recommend(user: str, n: int = 10):
    row = row_of[user]
    found, scores = model.recommend(row, matrix[row], N=n, recalculate_user=True)
    return {"items": [{"item": items[i], "score": s} for i, s in zip(found, scores.tolist(), strict=True)]}
