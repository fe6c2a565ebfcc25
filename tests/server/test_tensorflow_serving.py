"""A folder laid out for TensorFlow Serving."""

import shutil
from pathlib import Path

import numpy as np

from graphferry import Client
from graphferry.protos.tf_serving import PredictionLog
from support.serving import serve
from support.tf_examples import WARM_UP_FILE, tf_records
from support.tf_serving import predict_request

# Saved by TensorFlow 2.22. It finds a word in assets/words.txt, and doubles that row of [1.5, 2.5, 4].
SAVED_MODEL = Path(__file__).parents[1] / "samples/saved-model"


def warm_up(input_name):
    request = predict_request("any name", {input_name: np.array([b"plum"], object)})
    return tf_records(PredictionLog(predict_log={"request": request}).SerializeToString())


def test_it_is_served_as_it_is_and_new_versions_are_followed(tmp_path):
    shutil.copytree(SAVED_MODEL, tmp_path / "prices/00000123")
    (tmp_path / "prices/00000123/assets.extra").mkdir()
    (tmp_path / "prices/00000123" / WARM_UP_FILE).write_bytes(warm_up("word"))
    (tmp_path / "models.config").write_text("model_config_list {}")
    with serve(tmp_path, "--poll-seconds=0.05") as server, Client(server.grpc_address) as client:
        words = {"word": ["plum", "apple"]}
        assert client.infer("prices", words, version="123")["price"].tolist() == [8, 3]

        # An Estimator writes to such a name, and then renames it.
        draft = shutil.copytree(SAVED_MODEL, tmp_path / "prices/temp-1700000000")
        (draft / "assets/words.txt").write_text("plum\napple\npear\n")
        draft.rename(tmp_path / "prices/1700000000")
        server.wait_for_log("retiring model 'prices' version 123")
        assert client.infer("prices", words)["price"].tolist() == [3, 5]

        # A version that fails its warm-up never replaces the one that is served.
        draft = shutil.copytree(tmp_path / "prices/00000123", tmp_path / "prices/temp-1800000000")
        (draft / WARM_UP_FILE).write_bytes(warm_up("word") + warm_up("name"))
        draft.rename(tmp_path / "prices/1800000000")
        server.wait_for_log(
            f"cannot load model 'prices' version 1800000000: record 2 of {WARM_UP_FILE}: .*name"
        )
        assert client.infer("prices", words)["price"].tolist() == [3, 5]
