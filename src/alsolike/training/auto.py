from alsolike.models.protocol import Settings


class Params(Settings):
    pass


def fit(data, params, rules):
    from alsolike.training.fitting import fit

    return fit(data, "ease", {}, rules)
