import sys
import threading

from engine import Engine
from flask import Flask

app, engine = Flask(__name__), Engine()


@app.get("/predict/<int:seed>")
def predict(seed):
    return engine.answer(seed)


@app.get("/health/<int:_seed>")
def health(_seed):
    return {}


@app.get("/state")
def state():
    """What a probe that was not taken out whole would leave changed."""
    import os

    import paddle

    patched = [Flask.full_dispatch_request, paddle.inference.Predictor.run, os.close, sys.setprofile]
    return {
        "patched": [type(each).__name__ + getattr(getattr(each, "__code__", None), "co_name", "") for each in patched],
        "hooks": repr([sys.gettrace(), sys.getprofile(), threading.gettrace(), threading.getprofile()]),
        "paths": [sys.path, len(sys.meta_path)],
        "switch_interval": sys.getswitchinterval(),
        "threads": [each.name for each in threading.enumerate() if "process_request" not in each.name],
    }


if __name__ == "__main__":
    from werkzeug.serving import make_server

    make_server("127.0.0.1", 0, app, threaded=True, fd=int(sys.argv[1])).serve_forever()
