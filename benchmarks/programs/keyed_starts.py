"""Times `start_run` over stdio with new keys and with keys that stored runs have.

Arguments: FOLDER, which `fill_store` filled, then RUN_ID... of its real runs.
"""

import asyncio
import json
import sys
from pathlib import Path
from statistics import median

import realm
from benchmarks.checking import expect
from benchmarks.programs.assistant import realm_client, timed_call

WARM_UPS = 5
SAMPLES = 20


async def measure(folder: Path, run_ids: list[str]) -> dict[str, float]:
    new, known, started = [], [], []
    async with realm_client(folder, "--all-runs") as server:
        for n, run_id in enumerate(run_ids[: WARM_UPS + SAMPLES]):
            seconds, reply = await timed_call(
                server, "start_run", workflow_id="bench", idempotency_key=f"new-{n}"
            )
            expect("a new key found a run", reply["deduped"], False)
            new.append(seconds)
            started.append(reply["run_id"])
            seconds, reply = await timed_call(
                server, "start_run", workflow_id="bench", idempotency_key=f"key-{n}"
            )
            expect("the known key's run", reply["run_id"], run_id)
            known.append(seconds)
    with realm.Realm(folder / "store") as store:
        for run_id in started:  # The next round must find the store at the same size.
            store.abandon(run_id)
            store.purge(run_id, forget_key=True)
    return {"new": median(new[WARM_UPS:]), "known": median(known[WARM_UPS:])}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(Path(sys.argv[1]), sys.argv[2:]))))
