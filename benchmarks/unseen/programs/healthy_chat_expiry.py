"""Serve conversations with an attention cache each, and forget those that fall silent."""

import numpy as np
import paddle
from paddle import nn

TURNS = 1300
PATIENCE = TURNS // 4
paddle.seed(29)
rng = np.random.default_rng(29)
embed, attention, head = nn.Embedding(1000, 384), nn.MultiHeadAttention(384, 6), nn.Linear(384, 1000)
attention.eval()
caches, last_heard = {}, {}


@paddle.no_grad()
def reply(user, tokens):
    hidden = embed(paddle.to_tensor(tokens))
    cache = caches[user] if user in caches else attention.gen_cache(hidden)
    hidden, caches[user] = attention(hidden, cache=cache)
    return int(head(hidden[:, -1]).argmax())


print("serving")
for turn in range(TURNS):
    user = turn // 4 + int(rng.integers(12))
    token = reply(user, rng.integers(1000, size=(1, rng.integers(40, 140))))
    last_heard[user] = turn
    for silent in [name for name, heard in last_heard.items() if turn - heard > PATIENCE]:
        del caches[silent], last_heard[silent]
print(f"{len(caches)} open conversations")
