"""The largest spec that advcli takes. Each limit is well above real use, and is checked before any work is done."""

SPEC_BYTES = 4_000_000
VALUES = 200_000  # Keys and values, counting each alias in full.
NESTING = 16
TEXT_LENGTH = 4_096
NAME_BYTES = 120
MAGNITUDE = 1e15  # Of any number. The square of one still fits in float32.
SEED = 2**32 - 1

EPSILONS = 20_000  # For each norm, 0 included.
CELLS = 10_000  # Models × norms × α × training ε × seeds.
RESULT_ROWS = 5_000_000
ATTACKS = 100
TRANSFER_MODELS = 64  # Under one norm.
STEPS = 100_000
RESTARTS = 1_000
EPOCHS = 100_000

LAYERS = 64
WIDTH = 65_536
WEIGHTS = 25_000_000  # Between hidden layers: the others depend on the data.

PROBLEMS = 50  # Errors shown at once.
