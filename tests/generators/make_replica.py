#!/usr/bin/env python3
"""Write a published model's files with their real names, types and shapes, and random values.

    make_replica.py Qwen3.5-0.8B out
    make_replica.py Qwen3.6-35B-A3B out --layers 4 --experts 16
    make_replica.py Qwen3.5-35B-A3B-GGUF out --sparse

Prints the path to give to qwick. Needs the packages of tests/requirements.txt.
"""

import argparse
from pathlib import Path

from replica import write_replica
from replica.manifest import MANIFESTS, manifest_names, read_manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", choices=manifest_names(), metavar="MANIFEST", help=f"a name in {MANIFESTS}")
    parser.add_argument("folder", type=Path, help="must be new or empty")
    parser.add_argument("--layers", type=int, help="keep only the first N layers")
    parser.add_argument("--experts", type=int, help="keep only the first N experts of each layer")
    parser.add_argument("--sparse", action="store_true", help="leave the weights as holes, which take no space")
    parser.add_argument(
        "--tokenizers",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "build/tokenizers",
        help="where the rebuilt tokenizers are kept between runs",
    )
    args = parser.parse_args()
    try:
        manifest = read_manifest(args.manifest)
        cut = {"layers": args.layers, "experts": args.experts}
        print(write_replica(manifest, args.folder, args.tokenizers, sparse=args.sparse, **cut))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
