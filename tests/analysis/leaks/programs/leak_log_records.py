import logging
import logging.handlers
import sys

import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(104)
log = logging.getLogger("ranker")


def configure_logging(debug_file=None):
    console = logging.StreamHandler(sys.stdout)
    console.setLevel(logging.INFO)
    target = logging.FileHandler(debug_file) if debug_file else None
    log.addHandler(console)
    log.addHandler(logging.handlers.MemoryHandler(capacity=20, target=target))
    log.setLevel(logging.DEBUG)
    log.propagate = False


def contrastive_loss(queries, documents):
    similarity = paddle.matmul(F.normalize(queries), F.normalize(documents), transpose_y=True)
    scores = similarity.numpy()  # leak 1: allocates
    log.debug("similarity matrix %s", scores)  # leak 1: keeps
    return F.cross_entropy(similarity / 0.1, paddle.arange(len(queries)))


configure_logging()
tower = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64))
opt = paddle.optimizer.AdamW(1e-3, parameters=tower.parameters())

for step in range(300):
    text = paddle.randn([320, 128])
    loss = contrastive_loss(tower(text), tower(F.dropout(text, 0.3)))
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 20 == 0:
        log.info("step %d loss %.4f", step, float(loss))
