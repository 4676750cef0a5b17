"""The rules of a run. No I/O: time, ids and verdicts arrive in commands.

- `events`: the facts of which a run is made.
- `state`: their fold.
- `legality`: whether an event may happen now.
- `commands`: what a driver asks for, and the events that it gives.
- `consequences`: the events that follow with nobody asking.
- `scope` and `prompts`: what a step may see, and the text made from it.
"""
