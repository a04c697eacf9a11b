"""What the speed benchmark compares: its tables, their rows, and each row's peers."""

from typing import Literal, NamedTuple

SINGLY, BATCHED = "batch-1", "best-batch"
BOTH = (SINGLY, BATCHED)


class System(NamedTuple):
    """A way from texts to translations."""

    name: str
    # A bare generate(), the pipeline around it, the pipeline in fast mode, or the tuned peer.
    engine: Literal["generate", "pipeline", "fast", "ctranslate2"]
    beams: int | None = None  # a parallel model decodes as its checkpoint says
    model: str = "small"  # the argument that names it
    has_shortlist: bool = False  # the target tokens of the corpus's train split
    has_drafter: bool = False
    memory: Literal["store", "file", "file at each turn"] | None = None


class Row(NamedTuple):
    system: System
    timings: tuple[str, ...] = BOTH
    peers: tuple[System, ...] = ()
    has_bleu: bool = True  # on the whole test split


class Table(NamedTuple):
    title: str
    corpus: str
    rows: tuple[Row, ...]


STOCK_GREEDY = System("generate(), greedy", "generate", 1)
STOCK_BEAM = System("generate(), beam 4", "generate", 4)
PEER_GREEDY = System("CTranslate2, greedy", "ctranslate2", 1)
PEER_BEAM = System("CTranslate2, beam 4", "ctranslate2", 4)
SHORT_GREEDY = PEER_GREEDY._replace(name="CTranslate2, greedy, shortlist", has_shortlist=True)
SHORT_BEAM = PEER_BEAM._replace(name="CTranslate2, beam 4, shortlist", has_shortlist=True)
FAST_GREEDY = System("Fast, greedy", "fast", 1)
FAST_BEAM = System("Fast, beam 4", "fast", 4)
DRAFTED = System("Fast, greedy, drafter", "fast", 1, has_drafter=True)
MR_P = System("MR-P, shortlist", "fast", model="cmlm", has_shortlist=True)
CTC = System("GLAT with CTC, shortlist", "fast", model="ctc", has_shortlist=True)
_BASE_PEER = PEER_GREEDY._replace(model="base")
_MEMORY_PEERS = (PEER_BEAM, SHORT_GREEDY)

TABLES = {
    "news": Table(
        "t5-small with no memory",
        "wmt14-en-de",
        (
            Row(STOCK_GREEDY, ()),
            Row(STOCK_BEAM, ()),
            Row(System("--no-fast, greedy", "pipeline", 1), ()),
            Row(System("--no-fast, beam 4", "pipeline", 4), ()),
            Row(PEER_GREEDY),
            Row(PEER_BEAM),
            Row(FAST_GREEDY, BOTH, (PEER_GREEDY,)),
            Row(FAST_BEAM, BOTH, (PEER_BEAM,)),
            Row(DRAFTED, BOTH, (PEER_GREEDY,)),
        ),
    ),
    "store": Table(
        "t5-small with a store",
        "debian-it",
        (
            Row(PEER_BEAM),
            Row(SHORT_GREEDY),
            Row(System("Fast, beam 4, store", "fast", 4, memory="store"), BOTH, _MEMORY_PEERS),
            Row(System("Fast, greedy, store", "fast", 1, memory="store"), BOTH, _MEMORY_PEERS),
        ),
    ),
    "captions": Table(
        "t5-small and its parallel conversions, with no memory",
        "multi30k",
        (
            Row(STOCK_GREEDY, ()),
            Row(STOCK_BEAM, ()),
            Row(PEER_GREEDY),
            Row(SHORT_GREEDY),
            Row(SHORT_BEAM),
            Row(FAST_GREEDY, BOTH, (PEER_GREEDY,)),
            Row(DRAFTED, BOTH, (PEER_GREEDY,)),
            Row(MR_P, BOTH, (SHORT_BEAM,)),
            Row(CTC, BOTH, (SHORT_GREEDY,)),
        ),
    ),
    "base": Table(
        "t5-base with no memory",
        "multi30k",
        (Row(_BASE_PEER, (SINGLY,)), Row(FAST_GREEDY._replace(model="base"), (SINGLY,), (_BASE_PEER,))),
    ),
    "file": Table(
        "t5-small with a memory's raw file",
        "debian-it",
        (
            Row(STOCK_BEAM, (SINGLY,)),
            Row(System("Fast, beam 4, file, one job", "fast", 4, memory="file"), (SINGLY,), (STOCK_BEAM,)),
            Row(
                System("Fast, beam 4, file, jobs of 16", "fast", 4, memory="file at each turn"),
                (SINGLY,),
                (STOCK_BEAM,),
                has_bleu=False,  # it writes what one job does
            ),
        ),
    ),
}

PEAK_MEMORY = Table(
    "Peak memory",
    "multi30k",
    tuple(Row(system, ()) for system in (STOCK_BEAM, PEER_BEAM, FAST_BEAM, DRAFTED, MR_P, CTC)),
)
