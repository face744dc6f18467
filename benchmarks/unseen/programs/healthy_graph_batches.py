"""Train a graph network on sampled subgraphs whose vertices point back at their graph."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 1000
paddle.seed(25)
rng = np.random.default_rng(25)


class Vertex:
    def __init__(self, graph, row):
        self.graph = graph
        self.row = row


class Subgraph:
    def __init__(self, size):
        self.features = rng.random((size, 512), dtype="float32")
        self.adjacency = (rng.random((size, size)) < 0.02).astype("float32")
        self.seeds = [Vertex(self, row) for row in range(8)]


first, second = nn.Linear(512, 128), nn.Linear(128, 7)
optimizer = paddle.optimizer.Adam(parameters=first.parameters() + second.parameters())
print("training")
for _ in range(STEPS):
    graph = Subgraph(int(rng.integers(300, 500)))
    features, adjacency = paddle.to_tensor(graph.features), paddle.to_tensor(graph.adjacency)
    logits = second(F.relu(adjacency @ first(features)))
    rows = paddle.to_tensor([vertex.row for vertex in graph.seeds])
    loss = F.cross_entropy(logits[rows], features[rows][:, :7].argmax(1))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
