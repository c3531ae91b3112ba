"""A worker (see worker/main.cpp) for the Python rows. Usage: frameworks.py cupy|torch on|off

The second word is the state of the framework's own pool. `open` answers with a result to compare.
"""

import json
import os
import sys
import time


class Cupy:
    def __init__(self, pooled):
        import cupy

        if not pooled:
            cupy.cuda.set_allocator(None)
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.values = cupy.arange(1 << 20, dtype=cupy.float32)

    def step(self):
        self.values = self.values * 0.5 + 1.0

    def result(self):
        return float(self.values.get().sum(dtype="float64"))


class Torch:
    def __init__(self, pooled):
        if not pooled:
            os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        import torch
        from torch import nn

        torch.manual_seed(1)
        self.synchronize = torch.cuda.synchronize
        layers = [nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU()]
        self.model = nn.Sequential(*layers, nn.Linear(2048, 10)).cuda()
        self.inputs, self.targets = torch.randn(256, 1024).cuda(), torch.randn(256, 10).cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.criterion = nn.MSELoss()

    def step(self):
        self.optimizer.zero_grad()
        self.loss = self.criterion(self.model(self.inputs), self.targets)
        self.loss.backward()
        self.optimizer.step()

    def result(self):
        return self.loss.item()


def run(workload, most_steps, seconds):
    steps, start = 0, time.perf_counter()
    while steps < most_steps and time.perf_counter() - start < seconds:
        workload.step()
        steps += 1
    workload.synchronize()
    return {"steps": steps, "seconds": time.perf_counter() - start}


def main(name, pool):
    workload = {"cupy": Cupy, "torch": Torch}[name](pool == "on")
    run(workload, 20, float("inf"))
    result = workload.result().hex()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("{}", flush=True)
    for line in sys.stdin:
        command, *limit = line.split()
        if command == "run":
            answer = run(workload, int(limit[0]), float(limit[1]))
        else:
            answer = {"result": result}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
