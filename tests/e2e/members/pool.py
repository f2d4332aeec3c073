"""pool.py METHOD: two multiprocessing workers use the GPU, in the order that ORDER gives.
The parent uses it after them, and then forks a child that does not."""

import ctypes
import multiprocessing
import os
import sys
import time


def work(seed):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, words, word = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_uint32()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(words), ctypes.c_size_t(4096)) == 0
    assert cuda.cuMemsetD32_v2(words, seed * 1000, ctypes.c_size_t(1024)) == 0
    assert cuda.cuMemcpyDtoH_v2(ctypes.byref(word), words, ctypes.c_size_t(4)) == 0
    os.write(1, f"{seed}: {word.value}\n".encode())


def hold():
    while "TEST_HOLD" in os.environ:
        time.sleep(1)


def serve(seed, pipe):
    pipe.recv()
    work(seed)
    pipe.send("done")
    hold()


def main():
    method = multiprocessing.get_context(sys.argv[1])
    pipes = {seed: method.Pipe() for seed in (1, 2)}
    workers = [method.Process(target=serve, args=(seed, pipes[seed][1])) for seed in pipes]
    for worker in workers:
        worker.start()
    for seed in map(int, os.environ["ORDER"]):
        pipes[seed][0].send("go")
        assert pipes[seed][0].poll(300)
        pipes[seed][0].recv()
    work(3)
    workers.append(multiprocessing.get_context("fork").Process(target=os.getpid))
    workers[-1].start()
    hold()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0


if __name__ == "__main__":
    main()
