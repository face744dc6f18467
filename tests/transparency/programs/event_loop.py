"""Runs tasks, threads, a subprocess and a signal handler under asyncio."""

import asyncio
import os
import signal

from tests.transparency.forcing import same_each_round

kept = []


async def main():
    signalled = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, signalled.set)
    os.kill(os.getpid(), signal.SIGUSR1)
    sleeper = asyncio.create_task(asyncio.sleep(60))
    echo = await asyncio.create_subprocess_exec("echo", "hello", stdout=asyncio.subprocess.PIPE)
    results = await asyncio.gather(echo.communicate(), asyncio.to_thread(sum, range(9)), signalled.wait())
    sleeper.cancel()
    return results, len(asyncio.all_tasks())


same_each_round(kept, lambda: asyncio.run(main()))
