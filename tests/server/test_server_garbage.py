import subprocess
import sys

# In a process of its own, since the collector's settings are global.
PROGRAM = """
import gc, weakref
from tapefix.server.garbage import Collector

class Graph:
    def __init__(self, size):
        self.nodes = [[self] for _ in range(size)]

collector, made = Collector(), []
for size in [250_000] * 12 + [10] * 12:
    graph = Graph(size)
    made.append(weakref.ref(graph))
    collector.collect()
alive = [each() is not None for each in made]
print(sum(alive[:12]), sum(alive[12:]), len(gc.get_objects()))
"""


def test_large_survivors_are_not_scanned_again_and_yet_do_not_pile_up():
    large, small, scanned = map(int, subprocess.check_output([sys.executable, "-c", PROGRAM]).split())
    assert large <= 3
    assert small == 1
    assert scanned < 1000
