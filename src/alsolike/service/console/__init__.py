"""The console: pages for people, with no script, behind the same guard as the API.

`pages` has the routes. `browsing` makes lists that count as shown to nobody. `activity` counts what the log
holds, and `drawing` charts it and the experiments, in a process that `Studio` starts.
"""
