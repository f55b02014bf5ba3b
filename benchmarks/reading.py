"""Reading, cleaning and masking on one core, with no Spark.

usage: python -m benchmarks.reading FILE…
"""

import time

from benchmarks.bench import named_files
from spark_jobs.cleaning.rules import Rules, screen
from spark_jobs.readers import PairFile
from spark_jobs.settings import ReadOptions

if __name__ == "__main__":
    pairs, cleaning, started = 0, 0.0, time.process_time()
    for file in named_files():
        for batch in PairFile(file, ReadOptions()).batches():
            read = time.process_time()
            pairs += len(screen(batch, Rules()))
            cleaning += time.process_time() - read
    seconds = time.process_time() - started
    print(f"{pairs:,} pairs in {seconds:.1f} s, of which cleaning {cleaning:.1f}")
