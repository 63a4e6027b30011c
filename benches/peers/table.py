"""The comparison as lines of a Markdown table."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from jobs import Job, Row
from timing import OURS

HEAD = (
    "| crate | work | Batchwise | peer | its time | ratio | target | bandwidth |\n"
    "|---|---|--:|---|--:|--:|--:|--:|"
)
# The work of a line that sets us against a hand-written recipe.
SAME = "↳ by hand"


@dataclass
class Line:
    crate: str
    work: str
    ours: str
    peer: str
    theirs: str
    ratio: str
    target: str
    bandwidth: str

    def __str__(self) -> str:
        return f"| {' | '.join(astuple(self))} |"

    @classmethod
    def parse(cls, text: str) -> "Line":
        return cls(*text[2:-2].split(" | "))


def figure(number: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,.12g}"


def duration(seconds: float) -> str:
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    size, unit = next((pair for pair in units if seconds >= pair[0]), (1e-9, "ns"))
    return f"{figure(seconds / size)} {unit}"


def lines(
    crate: str, row: Row, job: Job, times: dict[str, float], bandwidth: float
) -> Iterator[Line]:
    """The line of the fastest peer, and that of the fastest recipe if it is faster still."""
    ours = times[OURS]

    def line(work: str, other: str, target: float, share: str) -> Line:
        ratio = times[other] / ours
        goal = figure(target) if ratio >= target else f"**{figure(target)}**"
        theirs = duration(times[other])
        return Line(
            crate, work, duration(ours), other, theirs, figure(ratio), goal, share
        )

    peer = min(job.peers, key=times.__getitem__)
    share = f"{job.moved / ours / bandwidth:.0%}" if job.moved else ""
    yield line(row.title, peer, row.target, share)
    fastest = min([peer, *job.recipes], key=times.__getitem__)
    if fastest != peer:
        yield line(SAME, fastest, 1, "")
