import asyncio

import numpy as np
import paddle
import paddle.nn as nn

paddle.seed(109)


class Server:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 64))
        self.model.eval()
        self.in_flight = []

    async def handle(self, request):
        await asyncio.sleep(0.002)
        with paddle.no_grad():
            coarse = self.model(paddle.to_tensor(request)).numpy()
        mask = np.repeat(coarse, 256, axis=1)  # leak 1: allocates
        return {"mask": mask, "score": float(coarse.max())}

    def submit(self, request):
        task = asyncio.create_task(self.handle(request))
        self.in_flight.append(task)  # leak 1: keeps
        return task


async def main():
    rng = np.random.default_rng(109)
    server = Server()
    for number in range(280):
        reply = await server.submit(rng.random((8, 16), dtype=np.float32))
        await asyncio.sleep(0.017)
        if number % 10 == 0:
            print(f"request {number} score {reply['score']:.4f}")


asyncio.run(main())
