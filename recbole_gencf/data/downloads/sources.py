"""Where the public data sets are published, and in what form."""

from dataclasses import dataclass

from recbole_gencf.data.options import ReadOptions


@dataclass(frozen=True)
class Remote:
    """One file at a publisher."""

    url: str
    options: ReadOptions
    checksum: str | None = None  # "algorithm:digest"
    rows: int | None = None  # the published count, checked where no checksum is known
    suffix: str = "inter"  # of the atomic file
    member: str | None = None  # the interactions' path inside a MovieLens zip

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


_MOVIELENS = "https://files.grouplens.org/datasets/movielens"
_AMAZON = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles"
_LIGHTGCN = "https://raw.githubusercontent.com/kuandeng/LightGCN/b067ec05f16a24e0e1efe63cd82385f0c469af20/Data"


def _ratings(separator: str, header: str) -> ReadOptions:
    return ReadOptions("1", "2", "3", "4", format="table", separator=separator, header=header)


def _lightgcn(name: str, part: str, sha256: str | None = None, rows: int | None = None) -> Remote:
    checksum = f"sha256:{sha256}" if sha256 else None
    return Remote(f"{_LIGHTGCN}/{name}/{part}.txt", ReadOptions(format="adjacency"), checksum, rows, f"{part}.inter")


SOURCES: dict[str, tuple[Remote, ...]] = {
    "ml-1m": (
        Remote(
            f"{_MOVIELENS}/ml-1m.zip",
            _ratings("::", header="no"),
            "md5:c4d9eecfca2ab87c1945afe126590906",
            member="ml-1m/ratings.dat",
        ),
    ),
    "ml-20m": (
        Remote(
            f"{_MOVIELENS}/ml-20m.zip",
            _ratings(",", header="yes"),
            "md5:cd245b17a1ae2cc31bb14903e1204af3",
            member="ml-20m/ratings.csv",
        ),
    ),
    "amazon-beauty": (Remote(f"{_AMAZON}/ratings_Beauty.csv", _ratings(",", header="no"), rows=2_023_070),),
    "gowalla": (
        _lightgcn("gowalla", "train", "7244696fdeb23911319cf7b689f2e15a3c4c92549c873a5677b44e3f13cc3e62"),
        _lightgcn("gowalla", "test", "099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3"),
    ),
    "yelp2018": (
        _lightgcn("yelp2018", "train", "1e9568725a9e833d0ac3bae01c94cd95367f73b3bb6104fd26b5f65ea5054093"),
        _lightgcn("yelp2018", "test", "9cd9b37926cd1447a06625ffa7914527573fb097c10cb0bbdb1d1b8ded3742fe"),
    ),
    "amazon-book": (
        _lightgcn("amazon-book", "train", rows=2_380_730),
        _lightgcn("amazon-book", "test", "6250754994dd953b91b48dccdd77a73f318e0634b4757c2abfcc9d33a54ab0f5"),
    ),
}
