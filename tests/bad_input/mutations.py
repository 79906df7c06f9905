"""Ways to spoil a valid file. Each takes its content and a `random.Random`."""

import copy
import json
import re

NUMBERS = [0, 1, -1, 2, 0.5, 255, 8193, 2**31, 2**63, -(2**63), 10**30, 1e308, float("nan")]
TEXTS = ["", " ", "\0", "\ud800", "..", "/", "/" + "a" * 300, "~nobody/x", "é", "²", "*", "[", "x"]
VALUES = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [0], [""], {"": None}, [[0, 0]] * 3]
WORDS = [*map(str, NUMBERS), *(text for text in TEXTS if text != "\ud800"), "inf", "9" * 5000]
WORDS += [*"\"'\n\r,;=<>&{}", "[]", "{}", '""', "true", "2020-01-01", "\ufeff", "not ", "1..9"]
_TOKEN = re.compile(rb"[\w.*-]+|.", re.S)


def spoil_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        # Headers and indexes lie at the ends.
        near = rng.randrange(min(len(data), 160) + 1)
        at = rng.choice([near, len(data) - near, rng.randrange(len(data) + 1)])
        length = rng.choice([1, 1, 2, 4, 8, 40])
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[at : at + length]
            case 3:
                data[at : at + length] = bytes([rng.choice([0, 127, 255])]) * length
            case 4:
                data[at : at + length] = rng.randbytes(length)
            case _:
                data[at : at + 1] = bytes(b ^ 1 << rng.randrange(8) for b in data[at : at + 1])
    return bytes(data)


def spoil_text(data, rng):
    if rng.random() < 0.1:
        return spoil_bytes(data, rng)
    tokens = _TOKEN.findall(data)
    words = [at for at, token in enumerate(tokens) if token[:1].isalnum()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.choice(words) if rng.random() < 0.7 else rng.randrange(len(tokens))
        word = rng.choice(WORDS).encode()
        tokens[at] = rng.choice([word, word, tokens[at] + word, rng.choice(tokens), b""])
    return b"".join(tokens)


def spoil_value(value, rng):
    """Replace, drop or repeat one entry of nested lists and dictionaries."""
    value = copy.deepcopy(value)
    holder = value
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.85):
            break
        holder = holder[key]
    if (luck := rng.random()) < 0.15:
        del holder[key]
    elif luck < 0.3 and isinstance(holder, list):
        holder.append(holder[key])
    else:
        alike = TEXTS if isinstance(holder[key], str) else NUMBERS
        holder[key] = copy.deepcopy(rng.choice(rng.choice([alike, VALUES])))
    return value


def spoil_json(data, rng):
    if rng.random() < 0.2:
        return spoil_text(data, rng)
    return json.dumps(spoil_value(json.loads(data), rng)).encode()


def spoil_toml(data, rng):
    """Most often give a key another value, since other changes seldom leave any TOML."""
    if rng.random() < 0.4:
        return spoil_text(data, rng)
    found = rng.choice(list(re.finditer(rb'(?<== )(?:"[^"]*"|[\w.]+|\[[^]]*\])', data)))
    value = rng.choice([json.dumps(rng.choice(VALUES + WORDS)), "nan", "inf", "2020-01-01"])
    return data[: found.start()] + value.encode() + data[found.end() :]
