"""These tests find and download models from a fake hub, whose two functions fill a real cache."""

import shutil
from fnmatch import fnmatch

import pytest
from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from stsjax.errors import InputError
from stsjax.text.encoder import ModelDownloadError, load_cross_encoder, load_encoder
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER, PINS, Pin
from tests.text.tiny_models import save_model, write_json

MAIN = "0" * 40


class Hub:
    def __init__(self, folder):
        self.served, self.cache, self.asked, self.is_online = folder / "served", folder / "cache", [], True

    def publish(self, name, **config):
        return save_model(self.served / name, **config)

    def snapshot_download(self, name, revision, allow_patterns, **_):
        folder = self._snapshot(name, revision, "settings")
        for file in (self.served / name).iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, folder)
        return folder

    def hf_hub_download(self, name, file, revision, tqdm_class):
        folder, source = self._snapshot(name, revision, file), self.served / name / file
        if not source.exists():
            write_json(folder.parents[1] / ".no_exist" / revision / file, "")
            raise RemoteEntryNotFoundError.__new__(RemoteEntryNotFoundError)
        with tqdm_class(total=source.stat().st_size, name="hub") as bar:
            shutil.copy(source, folder)
            bar.update(bar.total)

    def _snapshot(self, name, revision, what):
        validate_repo_id(name)
        if not self.is_online:
            raise ConnectionError
        if not (self.served / name).is_dir():
            raise RepositoryNotFoundError.__new__(RepositoryNotFoundError)
        self.asked.append((what, revision))
        repository = self.cache / f"models--{name.replace('/', '--')}"
        folder = repository / "snapshots" / (MAIN if revision == "main" else revision)
        folder.mkdir(parents=True, exist_ok=True)
        if revision == "main":
            (repository / "refs").mkdir(exist_ok=True)
            (repository / "refs/main").write_text(MAIN)
        return folder


class Forgetful(dict):
    def __setitem__(self, key, value):
        """Keep nothing, so that each search for a model is like that of a new process."""


@pytest.fixture
def hub(tmp_path, monkeypatch, no_extra):
    hub = Hub(tmp_path)
    monkeypatch.setattr("stsjax.text.encoders.hub._found", Forgetful())
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr("huggingface_hub.snapshot_download", hub.snapshot_download)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hub.hf_hub_download)
    return hub


def test_with_no_model_and_no_network_the_error_points_to_light_features(hub):
    hub.is_online = False
    with pytest.raises(ModelDownloadError, match="--features light"):
        load_encoder("someone/tiny")


@pytest.mark.parametrize("name", ["no/such/folder", "someone/absent", "absent"])
def test_a_wrong_name_is_not_blamed_on_the_network(hub, name):
    with pytest.raises(InputError, match="Check the name") as refused:
        load_encoder(name)
    assert not isinstance(refused.value, ModelDownloadError)


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_download_shows_a_terminal_a_bar_and_then_needs_no_network(hub, capsys, monkeypatch, on_terminal):
    monkeypatch.setattr("stsjax.progress.on_terminal", lambda: on_terminal)
    served = hub.publish("someone/tiny")
    load_encoder("someone/tiny")
    written = capsys.readouterr().err
    assert "Downloading someone/tiny: 100%" in written if on_terminal else not written
    hub.is_online = False
    assert load_encoder("someone/tiny").identity == load_encoder(served).identity


def test_a_hub_that_will_not_say_whether_it_has_an_optional_file_stops_nothing(hub, monkeypatch):
    def download(name, file, **options):
        if file == "modules.json":
            raise LocalEntryNotFoundError("no answer")
        hub.hf_hub_download(name, file, **options)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    served = hub.publish("someone/tiny")
    assert load_encoder("someone/tiny").identity == load_encoder(served).identity


def test_a_process_looks_for_a_model_again_only_if_its_files_change(hub, monkeypatch):
    monkeypatch.setattr("stsjax.text.encoders.hub._found", {})
    hub.publish("someone/tiny")
    first = load_encoder("someone/tiny")
    with monkeypatch.context() as patch:
        patch.delattr("stsjax.text.encoders.hub._from_hub")
        assert load_encoder("someone/tiny") is first
    save_model(first.checkpoint.folder, seed=1)
    assert load_encoder("someone/tiny").identity != first.identity


def test_a_download_that_was_cut_short_is_finished(hub):
    hub.publish("someone/tiny")
    weights = load_encoder("someone/tiny").checkpoint.folder / "model.safetensors"
    weights.unlink()
    load_encoder("someone/tiny")
    assert weights.exists()


@pytest.mark.parametrize(
    ("load", "name"),
    [
        (load_encoder, "sentence-transformers/tiny"),
        (load_cross_encoder, "cross-encoder/tiny"),
        (load_encoder, "tiny"),
    ],
)
def test_a_short_name_is_the_usual_publishers_or_else_nobodys(hub, load, name):
    hub.publish(name)
    assert load("tiny").checkpoint == load(name).checkpoint


def test_the_default_is_downloaded_at_its_pinned_revision_and_only_once(hub, monkeypatch):
    hub.publish(DEFAULT_ENCODER)
    with monkeypatch.context() as patch:
        patch.delitem(PINS, DEFAULT_ENCODER)
        assert load_encoder(DEFAULT_ENCODER).checkpoint.folder.name == MAIN
    hub.asked.clear()
    for _ in range(2):
        assert load_encoder(DEFAULT_ENCODER).checkpoint.folder.name == PINS[DEFAULT_ENCODER].revision
        hub.is_online = False
    assert {revision for _, revision in hub.asked} == {"1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}


def test_another_cached_revision_with_the_pinned_files_needs_no_network(hub, monkeypatch):
    hub.publish("someone/tiny")
    cached, hub.is_online = load_encoder("someone/tiny").checkpoint, False
    monkeypatch.setitem(PINS, "someone/tiny", Pin("1" * 40, cached.checksum, ""))
    assert load_encoder("someone/tiny").checkpoint == cached


@pytest.mark.parametrize(
    ("load", "config", "message"),
    [
        (load_encoder, {"model_type": "mpnet"}, "needs sentence-transformers"),
        (load_cross_encoder, {"architectures": ["BertModel"]}, "not a cross-encoder"),
    ],
)
def test_a_model_is_refused_before_its_weights_are_downloaded(hub, load, config, message):
    hub.publish("someone/tiny", **config)
    with pytest.raises(InputError, match=message):
        load("someone/tiny")
    assert hub.asked == [("settings", "main")]
