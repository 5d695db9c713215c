"""The same gensim script, timed with gensim and with `hogwild_w2v.gensim`."""

import json
import subprocess
import sys
import tempfile
from enum import StrEnum
from pathlib import Path

import typer

import hogwild_w2v
from benchmarks.gensim_client import find_gensim_python

_SCRIPT = """
import importlib, json, os, pathlib, sys, time
text_path, package, class_name, keywords, output_path = sys.argv[1:]
tokens = pathlib.Path(text_path).read_text("utf-8").split()
sentences = [tokens[start : start + 1000] for start in range(0, len(tokens), 1000)]
stages = {}

def time_stage(name, function):
    start_time, start_cpu = time.perf_counter(), sum(os.times()[:4])
    result = function()
    stages[name] = time.perf_counter() - start_time, sum(os.times()[:4]) - start_cpu
    return result

def train_model():
    return getattr(importlib.import_module(package + ".models"), class_name)(sentences, **json.loads(keywords))

model = time_stage("import and train", train_model)
if class_name == "Phrases":
    frozen = time_stage("freeze", model.freeze)
    token_count = time_stage("apply", lambda: sum(map(len, frozen[sentences])))
    print(f"  {len(frozen.phrasegrams):,} phrases, {token_count:,} tokens after joining")
else:
    model.wv.save_word2vec_format(output_path, binary=True)
print(json.dumps(stages))
"""


class ModelClass(StrEnum):
    WORD2VEC = "Word2Vec"
    FASTTEXT = "FastText"
    PHRASES = "Phrases"


def main(
    text: Path,
    model: list[ModelClass] | None = None,
    sg: int = 0,
    hs: int = 0,
    workers: int = 2,
    evaluate: list[Path] | None = None,
) -> None:
    """Time each --model (default: all) on TEXT with both packages, and score its vectors on each --evaluate."""
    for model_class in model or ModelClass:
        is_phrases, total_seconds = model_class is ModelClass.PHRASES, []
        keywords = json.dumps({} if is_phrases else {"sg": sg, "hs": hs, "sample": 1e-4, "workers": workers})
        for package, python in (("gensim", find_gensim_python()), ("hogwild_w2v.gensim", Path(sys.executable))):
            print(f"{model_class} with {package}", flush=True)
            with tempfile.TemporaryDirectory() as directory:
                output_path = Path(directory, "vectors.bin")
                command = [
                    str(part) for part in (python, "-c", _SCRIPT, text, package, model_class, keywords, output_path)
                ]
                *lines, timings = subprocess.check_output(command, text=True).splitlines()
                stages = json.loads(timings)
                lines += [f"  {name}: {seconds:.1f} s ({cpu:.1f} CPU s)" for name, (seconds, cpu) in stages.items()]
                for result in (
                    map(hogwild_w2v.load(output_path).evaluate, evaluate) if evaluate and not is_phrases else ()
                ):
                    lines.append(f"  {result['name']}: {result.get('accuracy', result.get('spearman')):.3f}")
            print(*lines, sep="\n")
            total_seconds.append(sum(seconds for seconds, _ in stages.values()))
        print(f"{model_class}: {total_seconds[0] / total_seconds[1]:.1f}x gensim's speed")


if __name__ == "__main__":
    typer.run(main)
