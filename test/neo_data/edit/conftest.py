import os
import shutil

import pytest

from support.edited import dataset_of, take


@pytest.fixture(autouse=True)
def _no_wait_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="session")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    return [take(folder, seed) for seed in range(5)]


@pytest.fixture(scope="session")
def five(takes, tmp_path_factory):
    return dataset_of(takes, tmp_path_factory.mktemp("five") / "five")


@pytest.fixture
def root(five, tmp_path):
    return shutil.copytree(five, tmp_path / "root")
