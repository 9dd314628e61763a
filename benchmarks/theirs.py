"""The peers' side of each job. Each gets its input ready-made, in the form that it asks for."""

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits
from trial import Trial, serve


class Matrix:
    """The training pairs as a binary CSR matrix of users by items."""

    def __init__(self, trial: Trial):
        pairs = trial.table("train").select("user", "item").drop_nulls().unique()
        self.users, self.items = (column.unique().sort() for column in pairs)
        rows, columns = ((column.rank("dense") - 1).cast(pl.Int32).to_numpy() for column in pairs)
        self.csr = sparse.csr_matrix((np.ones(len(pairs), np.float32), (rows, columns)))
        self.asked = self.users.is_in(trial.test_users().implode()).arg_true().cast(pl.Int32).to_numpy()

    def lists(self, items: np.ndarray) -> pl.DataFrame:
        """From a row of item numbers for each asked user, best first and padded with -1."""
        row, place = np.nonzero(items >= 0)
        user, item = self.users.gather(self.asked[row]), self.items.gather(items[row, place])
        return pl.DataFrame({"user": user, "rank": place + 1, "item": item})

    def best(self, scores: np.ndarray | sparse.csr_matrix) -> pl.DataFrame:
        """From a row of scores for each asked user."""
        scores = scores.toarray() if sparse.issparse(scores) else np.asarray(scores)
        scores[self.csr[self.asked].nonzero()] = -np.inf
        top = np.argpartition(-scores, 10)[:, :10]
        return self.lists(np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1))

    def factors(self, vectors: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame({"item": self.items, "vector": np.ascontiguousarray(vectors)})


def _implicit_als(trial: Trial, csr: sparse.csr_matrix):
    from implicit.cpu.als import AlternatingLeastSquares

    params = dict(trial.params)
    if "alpha" in params:
        params["alpha"] += 1  # its confidence is alpha, not 1 + alpha
    model = AlternatingLeastSquares(**params, num_threads=trial.threads, random_state=0)
    model.fit(csr, show_progress=False)
    return model


def _load_implicit() -> None:
    """Its README asks for a single BLAS thread, since it runs threads of its own."""
    import implicit  # noqa: F401

    threadpool_limits(1, "blas")


def implicit_als(trial: Trial) -> pl.DataFrame:
    _load_implicit()
    matrix = Matrix(trial)
    return matrix.factors(trial.time(lambda csr: _implicit_als(trial, csr), matrix.csr.copy).item_factors)


def irspack_als(trial: Trial) -> pl.DataFrame:
    """With these settings its confidence is 1 + the matrix's value, and all rows have the same penalty."""
    from irspack import IALSRecommender

    matrix, params = Matrix(trial), trial.params
    settings = {
        "loss_type": "ORIGINAL",
        "alpha0": 1,
        "nu": 0,
        "reg": params["regularization"],
        "n_components": params["factors"],
        "train_epochs": params["iterations"],
        "n_threads": trial.threads,
    }
    model = trial.time(
        lambda csr: IALSRecommender(csr, **settings).learn(), lambda: matrix.csr * params["alpha"]
    )
    return matrix.factors(model.get_item_embedding())


def implicit_knn(trial: Trial) -> pl.DataFrame:
    _load_implicit()
    from implicit.nearest_neighbours import CosineRecommender

    matrix, model = Matrix(trial), CosineRecommender(K=trial.params["k"], num_threads=trial.threads)
    trial.time(lambda csr: model.fit(csr, show_progress=False), lambda: matrix.csr.astype(float))
    return matrix.best(matrix.csr[matrix.asked] @ model.similarity.astype(np.float32))


def similaripy_knn(trial: Trial) -> pl.DataFrame:
    from similaripy import cosine

    matrix, settings = Matrix(trial), {"k": trial.params["k"], "num_threads": trial.threads, "verbose": False}
    similarity = trial.time(lambda csr: cosine(csr.T, **settings), matrix.csr.copy)
    return matrix.best(matrix.csr[matrix.asked] @ similarity.tocsr())


def implicit_top(trial: Trial) -> pl.DataFrame:
    _load_implicit()
    matrix = Matrix(trial)
    model, everyone = _implicit_als(trial, matrix.csr), np.arange(len(matrix.users))
    items, _ = trial.time(lambda csr: model.recommend(everyone, csr, N=10), matrix.csr.copy)
    return matrix.lists(items[matrix.asked])


def implicit_latency(trial: Trial) -> pl.DataFrame:
    _load_implicit()
    matrix = Matrix(trial)
    model = _implicit_als(trial, matrix.csr)

    def recommend(users):
        model.num_threads = 1 if np.isscalar(users) else trial.threads  # one row has no work to share
        return model.recommend(users, matrix.csr[users], N=10, recalculate_user=True)[0]

    return matrix.lists(trial.time_lists(recommend, lambda users: recommend(np.array(users)), matrix.asked))


def irspack_ease(trial: Trial) -> pl.DataFrame:
    from irspack import DenseSLIMRecommender

    matrix, penalty = Matrix(trial), trial.params["regularization"]
    model = trial.time(lambda csr: DenseSLIMRecommender(csr, reg=penalty).learn(), matrix.csr.copy)
    return matrix.best(model.get_score(matrix.asked))


def _surprise(trial: Trial):
    """Its training set, and a function from a fitted model to predictions for the test pairs."""
    from surprise import Dataset, Reader

    train, pairs = trial.table("train"), trial.table("test").select("user", "item")
    reader = Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    trainset = Dataset(reader).construct_trainset(
        [(*row, None) for row in train["user", "item", "rating"].rows()]
    )
    asked = [(*pair, None) for pair in pairs.rows()]
    return trainset, lambda model: pairs.with_columns(rating=np.array([p.est for p in model.test(asked)]))


def surprise_mf(trial: Trial) -> pl.DataFrame:
    from surprise import SVD

    trainset, predict = _surprise(trial)
    return predict(trial.time(SVD(random_state=0).fit, lambda: trainset))


def surprise_rating_knn(trial: Trial) -> pl.DataFrame:
    """Its documentation recommends the `pearson_baseline` similarity for this model."""
    from surprise import KNNBaseline

    trainset, predict = _surprise(trial)
    model = KNNBaseline(sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)
    return trial.time(lambda ratings: predict(model.fit(ratings)), lambda: trainset)


if __name__ == "__main__":
    serve(globals())
