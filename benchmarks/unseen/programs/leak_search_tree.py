"""Play an endless board game by one-ply search with a value network, reusing the chosen subtree."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

MOVES = 450
paddle.seed(9)
rng = np.random.default_rng(9)


class Node:
    def __init__(self, board, parent=None):
        self.board = board
        self.parent = parent
        self.children = []

    def expand(self):
        for _ in range(8):
            board = self.board.copy()
            board[rng.integers(17), rng.integers(19), rng.integers(19)] = rng.choice([-1, 1])
            self.children.append(Node(board, self))


value_net = nn.Sequential(
    nn.Conv2D(17, 48, 3, padding=1), nn.ReLU(), nn.Conv2D(48, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4624, 1)
)
optimizer = paddle.optimizer.Adam(1e-4, parameters=value_net.parameters())
root = Node(np.zeros((17, 19, 19), "float32"))
print("playing")
for _ in range(MOVES):
    root.expand()
    boards = paddle.to_tensor(np.stack([child.board for child in root.children]))
    values = value_net(boards).flatten()
    loss = F.mse_loss(values, boards.mean([1, 2, 3]))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    root = root.children[int(values.argmax())]
print(f"loss {float(loss):.6f}")
