"""CPU time of `read_corpus` on a plain CSV of 200,000 rows. Run: python benchmarks/read_csv.py."""

import csv
import random
import tempfile
import time
from pathlib import Path

from taxograph.corpus.readers import read_corpus

ROW_COUNT = 200_000


def write_plain_csv(path: Path) -> None:
    generator = random.Random(0)
    words = [f"word{index}" for index in range(5_000)]
    texts = [" ".join(generator.choices(words, k=60)) for _ in range(1_000)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "text", "label"])
        for index in range(ROW_COUNT):
            writer.writerow([index, f"Title {index}", generator.choice(texts), f"class{index % 20}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory) / "corpus.csv"
        write_plain_csv(csv_path)
        start_time = time.process_time()
        corpus = read_corpus(csv_path)
        print(f"{len(corpus):,} rows in {time.process_time() - start_time:.1f} s of CPU time")
