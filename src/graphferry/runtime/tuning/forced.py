"""For tests and benchmarks: a model with our kernels in it, whether or not they are right or faster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphferry.custom_ops import with_our_library
from graphferry.runtime.optimizer.graph import nodes_of
from graphferry.runtime.optimizer.skeleton import read
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.matchers import MATCHERS
from graphferry.runtime.tuning.rewriting import MODEL_FILE, open_rewritten, rewrite
from graphferry.scratch import scratch_folder


@dataclass(frozen=True)
class Pair:
    plain: Runner
    tuned: Runner  # the plain one, if nothing matched
    changes: Counter[str]  # by the matcher's name
    op_types: Counter[str]  # in the tuned model, with their domains. Empty if nothing matched.


def plain_and_tuned(model: bytes | Path, matchers: Sequence[Matcher] = MATCHERS, *, threads: int = 1) -> Pair:
    plain = Runner(model, Options(threads=threads, libraries=with_our_library()))
    with scratch_folder() as folder, scratch_folder(folder) as scratch:
        changes = rewrite(model, plain.options, matchers, folder, scratch).changes
        if not changes:
            return Pair(plain, plain, changes, Counter())
        op_types = Counter(node.op_type for node in nodes_of(read(folder / MODEL_FILE)))
        return Pair(plain, open_rewritten(folder, plain.options), changes, op_types)
