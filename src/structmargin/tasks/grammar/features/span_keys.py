"""Kernels that turn tokens into 64-bit keys of boundary and span features, and keys into rows."""

import numpy as np

from structmargin.native.jit import inline, no_alloc_kernel
from structmargin.native.simd import broadcast, load, nonzero_mask, prefetch, trailing_zeros

# The attributes of a token, here called atoms, each as a 64-bit hash or a small number. A class is a tag's first two
# letters. `add_context` computes those after "role" from the sentence, and its "before" and "after" include the token.
ATOMS: tuple[str, ...] = ("word", "suffix", "shape", "mark", "tag", "class", "role")
ATOMS += ("verb_before", "noun_before", "noun_after", "run_before", "run_after", "far")
WORD, SUFFIX, SHAPE, MARK, TAG, CLASS, ROLE = range(7)
VERB_BEFORE, NOUN_BEFORE, NOUN_AFTER, RUN_BEFORE, RUN_AFTER, FAR = range(7, len(ATOMS))
OTHER, VERB, NOUN, LINK, CONJUNCTION, OPENING, CLOSING = range(7)  # roles; a link is a preposition or the like
# The attributes of a span's contents.
INSIDES = (
    "",
    "length",
    "marks",  # its punctuation and conjunctions
    "classes",  # the set of its tags' first two letters
    "tags",
    "runs",  # its classes in order, without repeats
    "echo_left",  # how similar the two words before it are to its last word
    "echo_right",  # how similar its first word is to its last word and to the second word after it
    "verbs",  # the number of its verbs
    "balance",  # whether it has a bracket without its partner
    "verb",  # the last of its first run of verbs
    "verb_tag",
    "noun",  # the last of its first run of nouns
    "link",  # the first link after its first word
    "last_link",
    "conjuncts",  # the tags around its first conjunction
    "symmetry",  # how similar the two sides of that conjunction are
    "skeleton",  # its marks, verbs and links in order
)
LENGTH, MARKS, CLASSES, TAGS, RUNS, ECHO_LEFT, ECHO_RIGHT, VERBS, BALANCE = range(1, 10)
FIRST_VERB, VERB_TAG, FIRST_NOUN, FIRST_LINK, LAST_LINK, CONJUNCTS, SYMMETRY, SKELETON = range(10, len(INSIDES))

# Stored models hold keys, so neither the hash nor the definition of any attribute may change.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴/φ, the multiplier of Fibonacci hashing
_OUTSIDE = np.uint64(0x2545F4914F6CDD1D)  # every atom of a position beyond the sentence
SLOTS = 8  # in a bucket of the hash table: one cache line, and one SIMD vector
_NUMBER = np.uint64(2**24 - 1)  # the bits of a table's slot that number its key
_HALF, _ONE, _ZERO = np.uint64(32), np.uint64(1), np.uint64(0)


@inline
def _mix(key: np.uint64, value: np.uint64) -> np.uint64:
    key = (key + value) * _GOLDEN_RATIO
    return key ^ (key >> _HALF)


@no_alloc_kernel
def add_context(atoms: np.ndarray, word_start: np.ndarray) -> None:
    """Fill in the nearest verb and nouns, the tags beyond the token's run of one class, and the verbs still to come."""
    for s in range(len(word_start) - 1):
        first, last = word_start[s], word_start[s + 1] - 1
        verb = noun = before = _OUTSIDE
        for t in range(first, last + 1):
            verb = atoms[t, WORD] if atoms[t, ROLE] == VERB else verb
            noun = atoms[t, WORD] if atoms[t, ROLE] == NOUN else noun
            if t > first and atoms[t - 1, CLASS] != atoms[t, CLASS]:
                before = atoms[t - 1, TAG]
            atoms[t, VERB_BEFORE], atoms[t, NOUN_BEFORE], atoms[t, RUN_BEFORE] = verb, noun, before
        verbs, noun, after = 0, _OUTSIDE, _OUTSIDE
        for t in range(last, first - 1, -1):
            verbs += atoms[t, ROLE] == VERB
            if atoms[t, ROLE] == NOUN and (t == last or atoms[t + 1, ROLE] != NOUN):
                noun = atoms[t, WORD]
            if t < last and atoms[t + 1, CLASS] != atoms[t, CLASS]:
                after = atoms[t + 1, TAG]
            atoms[t, NOUN_AFTER], atoms[t, RUN_AFTER], atoms[t, FAR] = noun, after, min(verbs, 2)


@no_alloc_kernel
def boundary_keys(atoms: np.ndarray, word_start: np.ndarray, templates: np.ndarray, salt: int, out: np.ndarray) -> None:
    """A key for each boundary and template. `templates[template]` lists (atom, offset), with atom −1 as padding."""
    for s in range(len(word_start) - 1):
        first, stop = word_start[s], word_start[s + 1]
        for position in range(first, stop + 1):
            for template in range(len(templates)):
                key = np.uint64(salt + template) * _GOLDEN_RATIO
                for term in range(templates.shape[1]):
                    atom, t = templates[template, term, 0], position + templates[template, term, 1]
                    if atom >= 0:
                        key = _mix(key, atoms[t, atom] if first <= t < stop else _OUTSIDE)
                out[position + s, template] = key


@no_alloc_kernel
def _similarity(atoms: np.ndarray, a: int, b: int, first: int, stop: int) -> int:
    """Grade the match between two tokens' words, tags and shapes. The conjuncts of a coordination often end alike."""
    if a < first or b >= stop or a >= b:
        return 0
    if atoms[a, WORD] == atoms[b, WORD]:
        return 1
    return 2 + (atoms[a, TAG] == atoms[b, TAG]) * (1 + (atoms[a, SHAPE] == atoms[b, SHAPE]))


@no_alloc_kernel
def span_keys(
    atoms: np.ndarray,
    word_start: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    inside: np.ndarray,
    facts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a key for each span and template, from the keys of its two boundaries and two attributes of its contents.

    For each end j, the start i moves leftwards, so `facts` is updated in constant time. Long sequences of tags or marks
    all get one value, since they are too rare to learn from. Span (i, j) is row j(j − 1)/2 + i of its sentence.
    """
    row = 0
    for s in range(len(word_start) - 1):
        first, stop = word_start[s], word_start[s + 1]
        for j in range(first + 1, stop + 1):
            marks = classes = tags = runs = skeleton = _ZERO
            n_marks = n_runs = n_verbs = skeleton_length = unopened = unclosed = 0
            conjunction = -1
            for fact in range(len(facts)):
                facts[fact] = 0
            for i in range(j - 1, first - 1, -1):
                length, role = j - i, np.int64(atoms[i, ROLE])
                ends_run = length == 1 or atoms[i, CLASS] != atoms[i + 1, CLASS]
                if atoms[i, MARK]:
                    n_marks += 1
                    marks = _mix(marks, atoms[i, MARK])
                if ends_run:
                    n_runs += 1
                    runs = _mix(runs, atoms[i, CLASS])
                if ends_run and (atoms[i, MARK] or role in (VERB, LINK)):
                    skeleton_length += 1
                    skeleton = _mix(skeleton, atoms[i, CLASS])
                if role == VERB:
                    n_verbs += 1
                    facts[VERB_TAG] = atoms[i, TAG]
                    if ends_run:
                        facts[FIRST_VERB] = atoms[i, WORD]
                elif role == NOUN and ends_run:
                    facts[FIRST_NOUN] = atoms[i, WORD]
                elif role == CLOSING:
                    unopened += 1
                elif role == OPENING:
                    unclosed += unopened == 0
                    unopened = max(unopened - 1, 0)
                if length > 1 and atoms[i + 1, ROLE] == LINK:
                    facts[FIRST_LINK] = atoms[i + 1, WORD]
                    if not facts[LAST_LINK]:
                        facts[LAST_LINK] = atoms[i + 1, WORD]
                if length > 2 and atoms[i + 1, ROLE] == CONJUNCTION:
                    conjunction = i + 1
                if conjunction >= 0:
                    comma = atoms[conjunction - 1, MARK] != 0 and conjunction - 1 > i
                    sizes = conjunction - i - comma, j - conjunction - 1
                    ratio = (sizes[0] > 2 * sizes[1]) + (sizes[0] > sizes[1]) + (sizes[0] >= sizes[1])
                    facts[CONJUNCTS] = _mix(atoms[conjunction + 1, TAG], atoms[conjunction - 1, CLASS])
                    similarity = 5 * _similarity(atoms, i, conjunction + 1, first, stop)
                    similarity += _similarity(atoms, conjunction - 1 - comma, j - 1, first, stop)
                    facts[SYMMETRY] = 1 + 5 * similarity + ratio + (2 * sizes[0] >= sizes[1])
                classes |= _ONE << (atoms[i, CLASS] & np.uint64(63))
                tags = _mix(tags, atoms[i, TAG])
                facts[LENGTH] = (
                    length if length < 6 else 6 + (length > 7) + (length > 10) + (length > 15) + (length > 24)
                )
                facts[MARKS] = marks if n_marks <= 5 else _ONE
                facts[CLASSES] = classes
                facts[TAGS] = tags if length <= 6 else _ONE
                facts[RUNS] = runs if n_runs <= 7 else _ONE
                echo = _similarity(atoms, i - 2, j - 1, first, stop)
                facts[ECHO_LEFT] = 5 * echo + _similarity(atoms, i - 1, j - 1, first, stop)
                echo = _similarity(atoms, i, j + 1, first, stop)
                facts[ECHO_RIGHT] = 5 * echo + _similarity(atoms, i, j - 1, first, stop)
                facts[VERBS] = min(n_verbs, 3)
                facts[BALANCE] = 2 * (unopened > 0) + (unclosed > 0)
                facts[SKELETON] = skeleton if skeleton_length <= 5 else _ONE
                here, starts, ends = np.uint64(row + i - first), left[i + s], right[j + s]
                for t in range(len(inside)):
                    one, other = facts[np.uint64(inside[t, 0])], facts[np.uint64(inside[t, 1])]
                    out[here, t] = _mix(_mix(starts[t] + ends[t], one), other)
            row += j - first


@no_alloc_kernel
def fill_table(keys: np.ndarray, table: np.ndarray) -> None:
    """Insert keys into a zeroed hash table with linear probing. Its rows are buckets, and their number a power of two.

    A slot holds a key's top 40 bits and 1 + its number. Few buckets are full, so a look-up reads one vector and takes
    no branch that depends on whether the key is there.
    """
    mask = np.uint64(len(table) - 1)
    for number in range(len(keys)):
        bucket, slot = keys[number] & mask, 0
        while table[bucket, SLOTS - 1]:
            bucket = (bucket + _ONE) & mask
        while table[bucket, slot]:
            slot += 1
        table[bucket, slot] = (keys[number] & ~_NUMBER) | np.uint64(number + 1)


@no_alloc_kernel
def look_up(keys: np.ndarray, table: np.ndarray, indptr: np.ndarray, indices: np.ndarray) -> None:
    """Write the numbers of the keys that the table holds, as the rows of a CSR matrix. Other keys are dropped."""
    mask, count, last = np.uint64(len(table) - 1), 0, np.uint64(SLOTS - 1)
    for row in range(len(keys)):
        ahead = keys[min(row + 8, len(keys) - 1)]
        for t in range(keys.shape[1]):
            prefetch(table, SLOTS * np.int64(ahead[t] & mask))
            key = keys[row, t]
            bucket = key & mask
            while True:
                differences = (load(table, SLOTS * np.int64(bucket)) ^ broadcast(table, key)) & broadcast(
                    table, ~_NUMBER
                )
                matches = nonzero_mask(differences) ^ np.uint64(2**SLOTS - 1)
                if matches | np.uint64(table[bucket, last] == 0):
                    break
                bucket = (bucket + _ONE) & mask
            found = table[bucket, trailing_zeros(matches | _ONE << last)] & _NUMBER * min(matches, _ONE)
            indices[np.uint64(indptr[row] + t)] = np.int64(found) - 1
        for place in range(indptr[row], indptr[row] + keys.shape[1]):
            indices[np.uint64(count)] = number = indices[np.uint64(place)]
            count += number >= 0
        indptr[row + 1] = count
