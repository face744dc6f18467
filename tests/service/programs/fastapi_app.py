from engine import Engine
from fastapi import FastAPI

app, engine = FastAPI(), Engine()


@app.get("/predict/{seed}")
def predict(seed: int):
    return engine.answer(seed)
