"""Two workers that step a simulation and serialise each result."""

from multiprocessing import Process

import msgpack


def work():
    for _ in range(200):
        state = [sum(n * n % 7 for n in range(60)) / 7 for _ in range(400)]
        for _ in range(10):
            msgpack.unpackb(msgpack.packb(state))


if __name__ == "__main__":
    workers = [Process(target=work) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
