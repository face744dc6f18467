"""Answer queries with a Transformer encoder and remember the sentence vectors of doubtful ones."""

import numpy as np
import paddle
from paddle import nn

REQUESTS = 400
paddle.seed(3)
rng = np.random.default_rng(3)


class IntentService:
    def __init__(self):
        layer = nn.TransformerEncoderLayer(256, 4, 512)
        self.encoder = nn.Sequential(nn.Embedding(5000, 256), nn.TransformerEncoder(layer, 1))
        self.encoder.eval()
        self.head = nn.Linear(256, 12)
        self.for_review = {}

    @paddle.no_grad()
    def answer(self, request_id, tokens):
        hidden = self.encoder(paddle.to_tensor(tokens))
        sentence = hidden[:, 0]
        intent = self.head(sentence).argmax(-1).tolist()
        if tokens[0, 0] % 2:
            self.for_review[request_id] = sentence
        return intent


service = IntentService()
print("serving")
for number in range(REQUESTS):
    reply = service.answer(f"q{number}", rng.integers(5000, size=(4, rng.integers(48, 112))))
print("last reply", reply)
