"""Try tapefix on many random programs, and print what it did and each kind of failure, made small."""

import argparse
import collections
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from program_recipes import recipes
from program_trials import minimised, reproduction, trial


def distinct_recipes(first_seed):
    """Recipes without end, no two alike, and the same for the same seed."""
    found = set()
    for number in range(sys.maxsize):
        batch = []

        # Hypothesis makes variants of what it has drawn, so short batches are more varied than one long one.
        @seed(f"{first_seed}/{number}")
        @settings(
            max_examples=10, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(recipes())
        def draw(recipe):
            batch.append(recipe)  # noqa: B023

        draw()
        for recipe in batch:
            if recipe not in found:
                found.add(recipe)
                yield recipe


def judged(count, first_seed, mapper=map):
    """Recipes with their verdicts, until `count` have not been discarded."""
    every = distinct_recipes(first_seed)
    while count > 0:
        batch = list(itertools.islice(every, min(count, 250)))
        for recipe, verdict in zip(batch, mapper(trial, batch), strict=True):
            count -= verdict.outcome != "discarded"
            yield recipe, verdict


def show(title, examples, limit, key):
    print(f"\n=== {title}: {len(examples)}")
    smallest = sorted(examples, key=lambda example: len(example[0].stages))[:limit]
    for recipe, verdict in dict(minimised(*example, key) for example in smallest).items():
        print(reproduction(recipe, verdict))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="how many processes; by default one for each core")
    parser.add_argument("--examples", type=int, default=2, help="how many of each kind to make small")
    parser.add_argument(
        "--show", action="append", default=[], help="an outcome to show too, such as `missed`"
    )
    options = parser.parse_args()

    outcomes, faults = collections.defaultdict(list), collections.defaultdict(list)
    with ProcessPoolExecutor(options.jobs) as pool:
        for recipe, verdict in judged(options.count, options.seed, pool.map):
            outcomes[verdict.outcome].append((recipe, verdict))
            if verdict.fault:
                faults[verdict.fault].append((recipe, verdict))
                print(f"{verdict.fault}\n{reproduction(recipe, verdict)}", file=sys.stderr)
    for fault, examples in sorted(faults.items(), key=lambda item: -len(item[1])):
        show(fault, examples, options.examples, lambda verdict: verdict.fault)
    for outcome in options.show:
        show(outcome, outcomes[outcome], options.examples, lambda verdict: verdict.outcome)

    discarded = outcomes.pop("discarded", [])
    print(f"\n{options.count} programs, seed {options.seed}; {len(discarded)} more discarded")
    for outcome, examples in sorted(outcomes.items()):
        print(f"{len(examples):6} {outcome}")
    broken = max(options.count - len(outcomes["works"]), 1)
    safely, unsafely = (
        sum(not verdict.fault for _, verdict in outcomes[f"repaired {how}"]) for how in ("safely", "unsafely")
    )
    print(f"Rightly repaired, of the {broken} that were broken: {safely / broken:.1%}")
    print(f"With unsafe fixes too: {(safely + unsafely) / broken:.1%}")
    print(f"Failures: {sum(map(len, faults.values()))}, of {len(faults)} kinds")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
