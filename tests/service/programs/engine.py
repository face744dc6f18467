"""What the services share. KEEP is how many outputs are kept: "all" is the leak, and 16 its repair."""

import os
import threading
import uuid

import numpy as np
from paddle import inference


def make_predictor(with_onednn=False):
    config = inference.Config("model.json" if os.path.exists("model.json") else "model.pdmodel", "model.pdiparams")
    config.disable_glog_info()
    config.enable_mkldnn() if with_onednn else config.disable_mkldnn()
    return inference.create_predictor(config)


def infer(predictor, image):
    predictor.get_input_handle("x").copy_from_cpu(image)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()  # allocates


class Engine:
    def __init__(self):
        self.predictor, self.lock, self.results = make_predictor(), threading.Lock(), {}
        self.keep = os.environ.get("KEEP", "all")
        self.table = np.ones(int(os.environ.get("TABLE_MIB", "0")) * 2**20, "uint8")

    def answer(self, seed):
        image = np.random.default_rng(seed).random((1, 3, 64, 64), "float32")
        with self.lock:
            features = infer(self.predictor, image)
            self.results[uuid.uuid4().hex] = features  # keeps
            if self.keep != "all" and len(self.results) > int(self.keep):
                del self.results[next(iter(self.results))]
        return {"score": float(features.sum())}
