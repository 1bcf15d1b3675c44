"""The sources of values that fill one register: WIDTH lanes, 16 with AVX-512 and otherwise 8.

AVX2 holds only eight values of 16 lanes. A kernel that keeps more alive, and doesn't care how
wide they are, starts from these; all other operations take their width from their operands.
"""

from kcfcli.core.lanes.arithmetic import counter, splatter
from kcfcli.core.lanes.memory import loader
from kcfcli.core.lanes.vector import WIDTH

load, splat, lane_index = loader(WIDTH), splatter(WIDTH), counter(WIDTH)

__all__ = ["WIDTH", "lane_index", "load", "splat"]
