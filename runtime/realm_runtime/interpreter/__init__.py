"""The rules of a run. No I/O: time and verdicts arrive with the command.

- `events` are the facts of which a run is made, and `state` is their fold.
- `decisions` turns `commands` into events, with `answers`, `gates`, `retries` and `operations`.
- `legality` says whether an event may happen now.
- `consequences` gives the events that follow with nobody asking.
- `marks` keeps what Realm wrote in place of a secret from reaching the world.
- `scope` and `prompts` say what a step may see, and the text made from it.
"""
