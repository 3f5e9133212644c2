"""Sends and answers against the real CLIs, through the real agents layer: `make stress`."""

import argparse
import asyncio
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from loopdeck.model.agent import AgentSpec
from tests.harness import fleet_at
from tests.real.rig import Rig
from tests.stress import judge
from tests.stress.owner import Owner
from tests.stress.scripts import MODELS
from tests.support import make_repo

COUNTS = ("sends", "answers", "drafts", "parallel", "stale", "overtaken")


async def stress(fleet, rig, provider, seed, operations):
    began = time.monotonic()
    agent = await fleet.start(AgentSpec(provider, provider, str(rig.repo)))
    model = MODELS[provider](rig)
    story = await Owner(fleet, agent, model, random.Random(f"{seed} {provider}")).play(operations)
    await fleet.close(provider)
    requests = await asyncio.to_thread(rig.requests, model.api)
    faults = [*story.faults, *judge.wrong_commands(story, rig.repo)]
    faults += await asyncio.to_thread(list, judge.wrong_messages(story, requests))
    counts = ", ".join(f"{name} {story.counts[name]}" for name in COUNTS)
    ran = len(list(rig.repo.glob(f"{provider}-c*")))
    summary = f"{provider}: {counts}, commands run {ran}, faults {len(faults)}, {time.monotonic() - began:.0f} s"
    print(summary, *faults, sep="\n  ", flush=True)
    return not faults


async def run(root, options):
    (root / "home").mkdir()
    with Rig(root / "home", make_repo(root / "shop"), root / "tmp") as rig:
        os.environ.update(rig.env)
        async with fleet_at(rig.repo) as fleet:
            providers = dict.fromkeys(options.provider or MODELS)
            return all(
                await asyncio.gather(
                    *(stress(fleet, rig, name, options.seed, options.operations) for name in providers)
                )
            )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.stress", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=200, help="sends and answers for each provider")
    parser.add_argument("--provider", action="append", choices=MODELS, help="default: all, side by side")
    options = parser.parse_args()
    if "AGENTS_DIR" not in os.environ or "MOCK_KEY" not in os.environ:
        parser.error("the real CLIs run only inside the rig; use `make stress`")
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        return 0 if asyncio.run(run(Path(root).resolve(), options)) else 1


if __name__ == "__main__":
    sys.exit(main())
