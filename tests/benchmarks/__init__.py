import os

from leafdata.core.offline import switches

os.environ.update(switches())  # the benchmarks also import the libraries themselves
