import sys

from tests.bench.replay.run import figures, options

measured = figures(options(sys.argv[1:]))
print(*measured, sep="\n")
sys.exit(not all(figure.met for figure in measured))
