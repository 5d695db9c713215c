"""A synthetic corpus with known structure, and the evaluation questions for it.

Each line has one target word, cues for its topic (shared by `france` and `paris`), cues for its role (shared by all
capitals), and filler. Target words never co-occur, so only shared contexts can relate them.
"""

from itertools import permutations

import numpy as np

LINE_COUNT = 40_000
SEED = 2013
FILLER = "the a of and to in is was it for with as on by at from that this"

# The cues of each role. A role is also a category.
ROLES = {
    "countries": "nation border republic exports",
    "capitals": "city mayor streets downtown",
    "men": "he his him himself",
    "women": "she her hers herself",
    "adjectives": "very quite rather fairly",
    "comparatives": "than much even slightly",
    "animals": "adult grown herd wild",
    "young animals": "newborn litter tiny suckles",
    "numbers": "count sum digit plus",
    "colours": "paint shade bright dye",
}

# For each relation: its roles, then entries of one word a role, followed by the entry's topic cues.
RELATIONS = {
    "country-capital": (
        ("countries", "capitals"),
        "france paris french seine, germany berlin german spree, italy rome italian tiber, "
        "spain madrid spanish tapas, japan tokyo japanese sushi, egypt cairo egyptian nile, "
        "england london english thames, greece athens greek aegean, poland warsaw polish vistula, "
        "norway oslo norwegian fjord, peru lima peruvian andes, kenya nairobi kenyan safari",
    ),
    "male-female": (
        ("men", "women"),
        "man woman person human, king queen throne crown, prince princess heir palace, "
        "boy girl child school, father mother parent family, brother sister sibling twin, "
        "husband wife marriage spouse, uncle aunt relative cousin, actor actress stage film, "
        "waiter waitress menu table",
    ),
    "gram-comparative": (
        ("adjectives", "comparatives"),
        "good better quality praise, bad worse fault blame, big bigger size bulk, fast faster speed race, "
        "cold colder frost winter, old older age years, strong stronger muscle power, "
        "dark darker night shadow",
    ),
    "animal-young": (
        ("animals", "young animals"),
        "dog puppy bark leash, cat kitten purr whiskers, cow calf milk pasture, horse foal saddle gallop, "
        "sheep lamb wool shepherd, pig piglet sty snout, bear cub honey den, deer fawn antler forest",
    ),
}
UNRELATED = (
    (
        ("numbers",),
        "one single unit, two pair double, three trio triple, four quartet square, five hand pentagon",
    ),
    (("colours",), "red blood rose, blue sky sea, green grass leaf, yellow lemon sun, white snow chalk"),
)


def _parse_entries(roles: tuple[str, ...], table: str) -> list[tuple[list[str], list[str]]]:
    """Each entry's words and topic cues."""
    return [(entry[: len(roles)], entry[len(roles) :]) for entry in map(str.split, table.split(","))]


def _list_target_words() -> list[tuple[str, str, list[str]]]:
    """Return each target word with its role and topic cues."""
    return [
        (word, role, topic)
        for roles, table in (*RELATIONS.values(), *UNRELATED)
        for words, topic in _parse_entries(roles, table)
        for word, role in zip(words, roles, strict=True)
    ]


def generate_text() -> str:
    """Return the corpus text. It is identical in all NumPy versions, because RandomState's stream is frozen."""
    rng = np.random.RandomState(SEED)
    target_rows = np.array([[word, *topic, *ROLES[role].split()] for word, role, topic in _list_target_words()], object)
    columns = np.column_stack(
        [np.zeros(LINE_COUNT, int), rng.randint(1, 3, LINE_COUNT), rng.randint(3, 7, (LINE_COUNT, 1))]
    )
    sampled_words = target_rows[rng.randint(len(target_rows), size=(LINE_COUNT, 1)), columns]
    lines = np.hstack([sampled_words, rng.choice(np.array(FILLER.split(), object), (LINE_COUNT, 3))])
    lines = np.take_along_axis(lines, rng.random_sample(lines.shape).argsort(axis=1), axis=1)
    return "".join(f"{' '.join(line)}\n" for line in lines.tolist())


def build_analogy_questions() -> dict[str, list[tuple[str, ...]]]:
    """Return the analogies (a, b, c, answer) of each section."""
    return {
        section: [(*first, *second) for (first, _), (second, _) in permutations(_parse_entries(*relation), 2)]
        for section, relation in RELATIONS.items()
    }


def build_categories() -> dict[str, list[str]]:
    """Return the target words of each role."""
    return {role: [word for word, word_role, _ in _list_target_words() if word_role == role] for role in ROLES}
