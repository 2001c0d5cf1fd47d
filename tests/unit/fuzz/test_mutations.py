"""Damaged input gives a result or a GpuError. FUZZ_ROUNDS=5000 looks further."""

import contextlib
import json
import os
import random

import pytest
from oslo_config import cfg, iniparser
from unit.fuzz.parsers import INI, PARSERS

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document, MalformedFile

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
PIECES = [
    *"\"'\\$#;:=,.-*&!|%()[]{}<@/ \t\r\n\0\x0c\x85\xa0\u2028\ufeffé²٣\udce9",
    *(
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "\n ",
        "${",
        "9" * 5000,
        "!!int ",
        "!!bool ",
        "{% endif %}",
        "{% else %}",
        "\\ud800",
    ),
]
VALUES = [None, True, -1, 0, 1.5, 10**30, "", " ", "a", "{{ a }}", [], {}, [[]], [None], [{}], {"a": {}}, {"type": []}]


def mutated(value, chance):
    if isinstance(value, str) and chance.random() < 0.9:
        start = chance.randint(0, len(value))
        end = start + chance.choice([0, 0, 1, 2, 10])
        return value[:start] + chance.choice([*PIECES, "", value[start // 2 : start]]) + value[end:]
    if not (value and isinstance(value, list | dict)) or chance.random() < 0.15:
        return chance.choice(VALUES)
    copy, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = mutated(value[key], chance)
    if chance.random() < 0.1:
        del copy[key]
    return copy


def mutants(sample, count):
    chance = random.Random(7)
    for _ in range(count):
        value = sample
        for _ in range(chance.randint(1, 3)):
            value = mutated(value, chance)
        if isinstance(value, str) or not isinstance(sample, str):
            yield value


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_or_refused(tmp_path, name):
    parser = PARSERS[name]
    encoded = json.dumps if parser.as_json else lambda value: value
    parser.parse(encoded(parser.sample), tmp_path)
    for value in mutants(parser.sample, ROUNDS):
        with contextlib.suppress(GpuError):
            parser.parse(encoded(value), tmp_path)


def test_damaged_ini_is_split_as_oslo_config_splits_it(tmp_path):
    path = tmp_path / "nova.conf"
    for text in (text for text in mutants(INI, 10 * ROUNDS) if "\udce9" not in text):
        path.write_bytes(text.encode())
        theirs, ours = {}, {}
        try:
            cfg.ConfigParser(str(path), theirs).parse()
        except iniparser.ParseError:
            with pytest.raises(MalformedFile):
                Document("f", text)
            continue
        try:
            entries = Document("f", text).entries
        except MalformedFile as error:
            assert "byte order mark" in str(error)  # which would hide the option's name from oslo.config
            continue
        for entry in entries:
            ours.setdefault(entry.section, {}).setdefault(entry.name, []).append(entry.value)
        assert any(entry.stray for entry in entries) or ours == {name: each for name, each in theirs.items() if each}
