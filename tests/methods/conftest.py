import socket

import pytest


class ReachedForTheNetwork(BaseException):
    """Not an Exception, so that no library takes it for a failed request and carries on."""


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty Hugging Face cache, on a machine that has no network and has not been told so."""

    def refuse(*arguments, **options):
        raise ReachedForTheNetwork

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"
