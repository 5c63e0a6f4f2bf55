"""`structmargin demo taxonomy`: shelving products by their titles, from two examples a class."""

import random

from structmargin.cli.console import percent, say, table

from .cli import PLUGIN
from .metrics import taxonomy_scores

# The words that a title may take from each node on its path.
_WORDS = {
    "clothing": "cotton wool slim navy unisex washable",
    "clothing/shoes": "sole laces heel suede",
    "clothing/shoes/boots": "boots ankle",
    "clothing/shoes/trainers": "trainers running",
    "clothing/shoes/sandals": "sandals beach",
    "clothing/tops": "sleeve collar neck fitted",
    "clothing/tops/shirts": "shirt buttoned",
    "clothing/tops/jumpers": "jumper knitted",
    "clothing/tops/jackets": "jacket hooded",
    "kitchen": "dishwasher chef stainless cooking enamel copper",
    "kitchen/pans": "lid nonstick induction handle",
    "kitchen/pans/woks": "wok stirfry",
    "kitchen/pans/skillets": "skillet frying",
    "kitchen/pans/stockpots": "stockpot soup",
    "kitchen/knives": "blade forged sharp edge",
    "kitchen/knives/bread": "bread serrated",
    "kitchen/knives/paring": "paring peeling",
    "kitchen/knives/cleavers": "cleaver butcher",
    "garden": "outdoor patio lawn green weatherproof allotment",
    "garden/tools": "shaft grip ash digging",
    "garden/tools/spades": "spade trench",
    "garden/tools/rakes": "rake leaf",
    "garden/tools/hoes": "hoe weeding",
    "garden/watering": "spray litre nozzle flow",
    "garden/watering/hoses": "hose reel",
    "garden/watering/cans": "can spout",
    "garden/watering/sprinklers": "sprinkler rotating",
}
_PUFFERY = "new sale classic large small premium value deluxe basic set"


def _catalogue(per_class: int, rng: random.Random) -> tuple[list[str], list[str]]:
    paths = [path for path in _WORDS if path.count("/") == 2] * per_class
    titles = []
    for path in paths:
        words = [word for node, own in _WORDS.items() if f"{path}/".startswith(f"{node}/") for word in own.split()]
        titles.append(" ".join(rng.sample(words, 3) + rng.sample(_PUFFERY.split(), 2)))
    return titles, paths


def demo() -> None:
    from .estimator import TaxonomySVM

    rng = random.Random(0)
    (titles, paths), (test_titles, test_paths) = _catalogue(2, rng), _catalogue(100, rng)
    say(f"Shelving generated product titles, such as {titles[0]!r}, into a tree of {len(set(paths))} classes.")
    say(f"There are only 2 examples a class to learn from, and {len(test_paths):,} to test on.", "")
    shared = TaxonomySVM(verbose=True).fit(titles, paths)
    flat = TaxonomySVM(share_weights=False, loss="zero_one").fit(titles, paths)
    say("", *PLUGIN.inspect(shared._model, {"top": 3, "reading": {}}).lines, "")
    rows = []
    for name, model in (("flat classes, 0/1 loss", flat), ("shared weights, tree loss", shared)):
        scores = taxonomy_scores(test_paths, model.predict(test_titles))
        rows.append((name, percent(scores.level_accuracy[0]), percent(scores.accuracy), f"{scores.tree_loss:.3f}"))
    say(*table(rows, ("model", "right department", "right class", "tree loss")), "")
    doubtful = ["suede ankle boots", "suede with laces", "navy wool"]
    answers = zip(doubtful, shared.predict(doubtful, min_margin=0.5), strict=True)
    say("With min_margin=0.5, a vague title gets a vaguer class:", *table(answers, align="<<"), "")
    say("With your own data: structmargin train taxonomy products.csv --label category -o model.ssvm")
