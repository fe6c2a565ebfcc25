"""An export postpones full garbage collections, and leaves the collector as it found it."""

import contextlib
import gc

import pytest

import graphferry
from graphferry import ir
from graphferry.exporter.garbage import full_collections_postponed


def test_exports_that_overlap_restore_the_collector_when_the_last_ends():
    usual = gc.get_threshold()
    with contextlib.ExitStack() as second:
        with full_collections_postponed():
            postponed = gc.get_threshold()
            second.enter_context(full_collections_postponed())
        assert gc.get_threshold() == postponed
    assert gc.get_threshold() == usual
    assert postponed[:2] == usual[:2]


def test_a_refused_export_restores_the_collector(tmp_path):
    usual, seen = gc.get_threshold(), []
    with pytest.raises(graphferry.GraphferryError, match="name the outputs"):
        graphferry.export(ir.Program(), tmp_path, progress=lambda *stage: seen.append(gc.get_threshold()))
    assert gc.get_threshold() == usual
    assert seen and usual not in seen
