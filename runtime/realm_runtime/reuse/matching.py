"""Finds the earlier results that may be those of a piece of work, though its list has changed."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import TypeAlias

from realm_compiler.program.resolving import listed_by
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.keys import Digests, elements_around, is_word
from realm_runtime.reuse.ledger import Ledger, Result

_Key: TypeAlias = tuple[str, ...]
_Alike: TypeAlias = dict[frozenset[tuple[str, str]], list[Result]]


class Matches:
    def __init__(self, run: RunState, ledger: Ledger, digests: Digests) -> None:
        self._run, self._ledger, self._digests = run, ledger, digests
        self.taken: set[tuple[str, str]] = set()
        """These are pairs of a run and its work. Each result serves once."""
        self.effects: defaultdict[str, list[Result]] = defaultdict(list)
        self._by_depth: defaultdict[str, dict[int, Result]] = defaultdict(dict)
        """An effect of each step for each number of lists that it has stood in."""
        self._alike: defaultdict[str, dict[_Key | None, _Alike]] = defaultdict(dict)
        """By step, by what its code looked at, and by basis."""
        for each in ledger.results.values():
            if each.effect:
                self.effects[each.step].append(each)
                self._by_depth[each.step][len(each.element)] = each
            if each.basis is not None:
                seen = None if each.looked_at is None else tuple(each.looked_at)
                by_basis = self._alike[each.step].setdefault(seen, defaultdict(list))
                by_basis[frozenset(each.basis.items())].append(each)
        self._listed = {name: set(items) for name, items in ledger.lists.items()}
        self._gone: dict[_Key, dict[_Key, Result]] = {}
        self._free: dict[tuple[int, _Key], deque[Result]] = {}

    def own(self, work: Work) -> Result | None:
        """That of the same step and the same item."""
        return self._ledger.results.get(self._key(work))

    def alike(self, work: Work) -> Iterator[Result]:
        """Those that came from the same values. An effect serves another item if its own left."""
        own, key = self.own(work), self._key(work)
        for seen, by_basis in self._alike[key[0]].items():
            reuse_key = self._digests.reuse_key(work, seen)
            if own and own.basis == reuse_key and self._is_free(own):
                yield own
            elif results := by_basis.get(frozenset(reuse_key.items())):
                if (place := (id(results), key[:-1])) not in self._free:
                    gone = [each for _, _, each in self._gone_around(work)]
                    fit = (r for r in results if not r.effect or any(r.key in g for g in gone))
                    self._free[place] = deque(fit)
                free = self._free[place]
                while free and not self._is_free(free[0]):
                    free.popleft()
                yield from [free[0]] if free else ()

    def forerunner(self, work: Work) -> Result | None:
        """An effect for an item that has left, of which this one may be the changed form."""
        plan, (name, *element) = self._run.plan, self._key(work)
        for size, each in self._by_depth[name].items():
            if size != len(element):
                return each
        for depth, lister, gone in self._gone_around(work):
            # A word or a number that a person gave is its own name.
            listed = listed_by(plan, plan.steps[lister], exactly=True)
            is_named = listed and listed.source == "params" and is_word(element[depth])
            others = {name for name, items in self._listed.items() if element[depth] not in items}
            for each in gone.values() if others else ():
                is_other = is_named and is_word(each.element[depth])
                if each.lists[depth] in others and self._is_free(each) and not is_other:
                    return each
        return None

    def _key(self, work: Work) -> _Key:
        return self._run.plan.as_planned(work.step), *self._digests.element(work)

    def _is_free(self, result: Result) -> bool:
        return (result.run_id, result.work) not in self.taken

    def _gone_around(self, work: Work) -> Iterator[tuple[int, str, dict[_Key, Result]]]:
        """For each list around it: its depth, its step, and the effects whose item has left it."""
        key = self._key(work)
        for depth, (lister, _) in enumerate(elements_around(work)):
            if (outer := key[: depth + 1]) not in self._gone:
                present = set(self._digests.items(lister)[1])
                within = (each for each in self.effects[key[0]] if each.key[: depth + 1] == outer)
                self._gone[outer] = {
                    each.key: each
                    for each in within
                    if present.isdisjoint(each.element[depth:][:1])
                }
            yield depth, lister, self._gone[outer]
