"""These tests run Stanza on a tiny pipeline that they train. They check the integration, not accuracy."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import pytest

from stsjax.errors import InputError
from stsjax.text import stanza_parser
from stsjax.text.tokens import analyse, analyser_checksums

NOUNS = {"mice": "mouse", "dogs": "dog", "geese": "goose"}
VERBS = {"saw": "see", "bit": "bite"}
SENTENCES = list(product(NOUNS, VERBS, NOUNS))


def conllu(subject, verb, thing):
    words = [
        ("The", "the", "DET", 2, "det"),
        (subject, NOUNS[subject], "NOUN", 3, "nsubj"),
        (verb, VERBS[verb], "VERB", 0, "root"),
        (thing, NOUNS[thing], "NOUN", 3, "obj"),
        (".", ".", "PUNCT", 3, "punct"),
    ]
    return "".join(
        f"{n}\t{word}\t{lemma}\t{tag}\t{tag}\t_\t{head}\t{relation}\t_\t_\n"
        for n, (word, lemma, tag, head, relation) in enumerate(words, 1)
    )


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Train tiny models, and return a folder with the layout that `stanza.download` creates."""
    pytest.importorskip("stanza", reason="needs Stanza: pip install 'stsjax[stanza]'")
    from stanza.models import lemmatizer, parser, tagger, tokenizer
    from stanza.utils.datasets import prepare_tokenizer_data

    folder = tmp_path_factory.mktemp("stanza")
    trees, text, labels, mwt = (folder / name for name in ("trees.conllu", "text", "labels", "mwt.json"))
    trees.write_text("".join(conllu(*words) + "\n" for words in SENTENCES))
    text.write_text(" ".join(f"The {' '.join(words)}." for words in SENTENCES) + "\n\n")
    prepare_tokenizer_data.main([str(text), str(trees), "-o", str(labels), "-m", str(mwt)])

    def train(module, processor, options, **files):
        files |= {"save_dir": folder / "en" / processor}
        paths = [f"--{name}={path}" for name, path in files.items()]
        module.main(["--mode=train", "--shorthand=en_tiny", "--save_name=tiny.pt", *options.split(), *paths])

    tiny = "--no_pretrain --no_char --max_steps 40 --eval_interval 20 --hidden_dim 16 --num_layers 1"
    train(
        tokenizer,
        "tokenize",
        "--lang en --steps 60 --hidden_dim 16 --batch_size 8 --lr0 0.02",
        txt_file=text,
        label_file=labels,
        dev_txt_file=text,
        dev_label_file=labels,
        mwt_json_file=mwt,
    )
    train(tagger, "pos", tiny, train_file=trees, eval_file=trees)
    train(lemmatizer, "lemma", "--dict_only", train_file=trees, eval_file=trees)
    train(parser, "depparse", tiny, train_file=trees, eval_file=trees)

    english = {"packages": {"default": dict.fromkeys([*stanza_parser.PROCESSORS, "ner"], "tiny")}}
    english["ner"] = {"tiny": {"md5": "never downloaded"}}
    for name in stanza_parser.PROCESSORS:
        model = (folder / "en" / name / "tiny.pt").read_bytes()
        english[name] = {"tiny": {"md5": hashlib.md5(model).hexdigest()}}
    (folder / "resources.json").write_text(json.dumps({"en": english}))
    return folder


def test_a_text_gets_stanzas_lemmas_and_a_tree_per_sentence(models):
    text = "The geese bit mice.\n\nThe dogs saw geese."
    sentences = analyse([text, "", " "], str(models))
    tokens = sentences[text]
    assert " ".join(token.lemma for token in tokens) == "the goose bite mouse . the dog see goose ."
    assert [token.is_content for token in tokens] == [False, True, True, True, False] * 2
    for span in (range(5), range(5, 10)):
        heads = [tokens[i].head for i in span]
        assert heads.count(-1) == 1
        assert set(heads) <= {-1, *span}
    assert sentences[""] == sentences[" "] == ()


def test_heads_count_from_zero_in_the_whole_text():
    conll = pytest.importorskip("stanza.utils.conll", reason="needs Stanza: pip install 'stsjax[stanza]'")
    document = conll.CoNLL.conll2doc(input_str="\n".join(conllu(*words) for words in SENTENCES[:2]))
    assert [head for _, _, head in stanza_parser._words(document)] == [1, 2, -1, 2, 2, 6, 7, -1, 7, 7]


def test_given_tokens_are_kept(models):
    sentences = [["The", "mice.", "bit"], ["dogs"]]
    parses = stanza_parser.parse_tokens(sentences, str(models))
    assert [[text for text, _, _ in words] for words in parses] == sentences


def test_a_long_text_is_parsed_whole_in_short_sentences(models):
    text = "dogs saw geese " * 200
    tokens = analyse([text], str(models))[text]
    assert "".join(token.text for token in tokens) == text.replace(" ", "")
    assert max(abs(token.head - i) for i, token in enumerate(tokens) if token.head >= 0) < 200


def test_cached_parses_need_no_pipeline(models):
    first = analyse(["The mice saw dogs."], str(models))
    stanza_parser._pipeline.cache_clear()
    assert analyse(["The mice saw dogs."], str(models)) == first
    assert stanza_parser._pipeline.cache_info().misses == 0


def test_the_checksum_follows_the_models_and_a_damaged_one_is_refused(models, tmp_path):
    copy = shutil.copytree(models, tmp_path / "copy")
    assert analyser_checksums(str(copy)) == analyser_checksums(str(models))
    (copy / "en" / "pos" / "tiny.pt").write_bytes(b"damaged")
    assert analyser_checksums(str(copy)) != analyser_checksums(str(models))
    with pytest.raises(InputError, match="Cannot load Stanza's English models"):
        analyse(["dogs"], str(copy))
    with pytest.raises(InputError, match="not a folder of Stanza models"):
        analyse(["dogs"], str(tmp_path))


def test_models_are_downloaded_once_and_then_work_offline(models, tmp_path):
    from stanza.resources.common import DEFAULT_RESOURCES_VERSION

    site = tmp_path / "site"
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    url = f"http://127.0.0.1:{server.server_port}"
    settings = {"STANZA_RESOURCES_URL": url, "STSJAX_CACHE": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}

    def lemmatize(word):
        code = f"from stsjax.text.tokens import *; print(analyse([{word!r}], 'stanza')[{word!r}][0].lemma)"
        command = [sys.executable, "-c", code]
        return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)

    site.mkdir()
    resources = json.loads((models / "resources.json").read_text()) | {"url": url + "/{lang}/{filename}"}
    (site / f"resources_{DEFAULT_RESOURCES_VERSION}.json").write_text(json.dumps(resources))
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        failed = lemmatize("mice")
        left_behind = list((tmp_path / "cache").iterdir())
        shutil.copytree(models / "en", site / "en")
        online = lemmatize("mice")
        server.shutdown()
    assert "InputError: Cannot download" in failed.stderr
    assert left_behind == []
    assert (online.stdout, lemmatize("geese").stdout) == ("mouse\n", "goose\n")


def test_without_stanza_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    with pytest.raises(InputError, match=r"pip install 'stsjax\[stanza\]'"):
        analyse(["dogs"], "stanza")


def test_each_minor_version_of_stanza_has_its_own_models(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(stanza_parser, "_download", lambda folder: folder.mkdir())
    for release in ("1.10.0", "1.10.1", "1.11.0"):
        monkeypatch.setattr(stanza_parser, "version", lambda _, release=release: release)
        stanza_parser._default_folder()
    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))
    assert found == ["stanza-1.10", "stanza-1.11"]
