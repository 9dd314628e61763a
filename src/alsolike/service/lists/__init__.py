"""From a saved model and the store to a list, with no HTTP.

`watching` follows the model's folder and the other files that may change. A `snapshot` is one version of a
model under one state of the store, whose catalogue changes `overlay` applies. `fresh` adds a shopper's live
events to their history, and `answers` sends that down the query path.
"""
