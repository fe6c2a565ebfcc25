"""The steps that turn a classifier's scores into its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines import building
from graphferry.pipelines.labels import labels_of, read_class_id_map
from graphferry.pipelines.parts import Part
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Table

Outputs = dict[str, Variable]


@dataclass(frozen=True)
class Scores:
    values: Variable  # [pictures, classes]
    part: Part

    def class_count(self, labels: Sequence[str] | None) -> int:
        count = (self.values.shape or ())[1]
        if not isinstance(count, int) and not labels:
            raise GraphferryError("the model does not say how many classes it has: give `label_list`")
        if not isinstance(count, int):
            return len(labels or ())
        if labels and len(labels) < count:
            raise GraphferryError(f"the model has {count} classes, but there are only {len(labels)} labels")
        return count

    def labels(
        self, listed: list[str] | None, file: Setting | None, delimiter: str | None
    ) -> list[str] | None:
        if listed or file is None:
            return listed
        return read_class_id_map(file, delimiter or " ", may_leave_folder=self.part.config_was_named)


def topk(
    scores: Scores,
    *,
    topk: int = 1,
    label_list: list[str] | None = None,
    class_id_map_file: Setting | None = None,
    delimiter: str | None = None,
) -> Outputs:
    if topk < 1:
        raise GraphferryError(f"topk must be at least 1, not {topk}")
    labels = scores.labels(label_list, class_id_map_file, delimiter)
    score, index = ir.ops.top_k(scores.values, [min(topk, scores.class_count(labels))])
    return {"index": index, "score": score, "label": labels_of(index, labels)}


def multi_label_thresh_output(
    scores: Scores,
    *,
    threshold: float | list[float] | dict[str, float] = 0.5,
    label_list: list[str] | None = None,
    class_id_map_file: Setting | None = None,
    delimiter: str | None = None,
) -> Outputs:
    """Each row has the classes that pass, and is filled up with class -1."""
    labels = scores.labels(label_list, class_id_map_file, delimiter)
    class_count = scores.class_count(labels)
    limit = building.threshold(_by_class(threshold, class_count))
    if scores.part.is_from_paddlex:
        passes, rank = scores.values > limit, scores.values
    else:
        passes, rank = scores.values >= limit, ir.constant(0, "float32")  # equals stay in the classes' order
    ranked, order = ir.ops.top_k(ir.ops.where(passes, rank, -np.inf), [class_count])
    is_kept = ranked > -np.inf
    index = ir.ops.where(is_kept, order, -1)
    names = (labels or list(map(str, range(class_count))))[:class_count]
    return {
        "index": index,
        "score": ir.ops.where(is_kept, ir.ops.gather_elements(scores.values, order, axis=1), 0),
        "label": labels_of(index, [*names, ""]),
        "count": ir.ops.reduce_sum(ir.ops.cast(is_kept, to="int32"), [1], keepdims=0),
    }


def _by_class(threshold: float | list[float] | dict[str, float], class_count: int) -> float | list[float]:
    if isinstance(threshold, dict):
        classes = list(map(str, range(class_count)))
        if "default" not in threshold or not set(threshold) <= {"default", *classes}:
            raise GraphferryError(f"threshold needs the key `default`, and may have 0 to {class_count - 1}")
        return [threshold.get(key, threshold["default"]) for key in classes]
    if isinstance(threshold, list) and len(threshold) != class_count:
        raise GraphferryError(f"the model has {class_count} classes, but threshold has {len(threshold)}")
    return threshold


def thresh_output(
    scores: Scores,
    *,
    threshold: float = 0,
    default_label_index: int = 0,
    label_0: str = "0",
    label_1: str = "1",
    class_id_map_file: Setting | None = None,
    delimiter: str | None = None,
) -> Outputs:
    """Of two classes, the second if it reaches the threshold. Of more, the best if it is above that."""
    limit = building.threshold(threshold)
    labels: list[str] | None
    if (scores.values.shape or ())[1] == 2:
        labels = [label_0, label_1]
        second = scores.values[:, 1:]
        index = ir.ops.cast(second >= limit, to="int64")
        score = ir.ops.where(second >= limit, second, 1 - second)
    else:
        labels = scores.labels(None, class_id_map_file, delimiter)
        if default_label_index not in range(scores.class_count(labels)):
            raise GraphferryError(f"default_label_index is {default_label_index}, which is not a class")
        best_score, best = ir.ops.top_k(scores.values, [1])
        index = ir.ops.where(best_score > limit, best, default_label_index)
        score = ir.ops.gather_elements(scores.values, index, axis=1)
    return {"index": index, "score": score, "label": labels_of(index, labels)}


ANSWERS: Table = {
    "Topk": topk,
    "MultiLabelThreshOutput": multi_label_thresh_output,
    "ThreshOutput": thresh_output,
}
