"""The time and memory of every command and public function, on inputs of three sizes. It needs Linux."""

import logging
import os
import re
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import psutil
import typer

import hogwild_w2v
from benchmarks.generated import Inputs
from benchmarks.processes import CLI, start_process, time_command
from hogwild_w2v.cli.result_tables import build_table
from hogwild_w2v.cli.terminal import create_console

TOKENS = {"tiny": 2_000, "large": 2_000_000, "tenfold": 20_000_000}

# A name in braces is an attribute of `Inputs`. Training commands run one epoch, without the cache.
COMMANDS = """
--version
--help
cache
train text.txt
train text.txt --engine numpy
train few.txt
train few.txt --engine numpy
train text.gz
train documents
train prose.txt --split prose
train baskets.csv --split comma
train texts.csv --text text
train text.txt --min-count 1
train text.txt --init-from run
train text.txt --architecture cbow
train text.txt --objective hierarchical
train few.txt --objective softmax
train text.txt --phrases 1
train text.txt --subwords 3-6
train events.csv --item item --group user
train events.csv --item item --group user --order time
train edges.txt --graph
train edges.txt --graph --p 0.25 --q 4
resume stopped
scale text.txt --engine numba --workers 2 --repeats 1
holdout events.csv --item item --group user --order time
info run
phrases phrase-run
similar run {a}
similar run {a} --contexts
similar run {a} --names names.csv
similar subword-run {a}ь
similar vectors.bin {a}
similar vectors.txt {a}
similar fasttext.bin {a}
analogy run {a} {b} {c}
neighbours shop --out out/lists.csv
neighbours run --restrict-vocab 1000 --out out/lists.parquet
recommend shop {a} {b}
recommend shop --out out/lists.csv
recommend shop --table events.csv --out out/lists.csv
embed run text.txt --out out/texts.npy
embed phrase-run text.txt --out out/texts.npy
embed subword-run text.txt --out out/texts.npy
embed run texts.csv --text text --out out/texts.csv
evaluate run --set analogies.txt --set pairs.txt
evaluate nodes --labels labels.txt
compare run subword-run
export run out/vectors.bin
export run out/vectors.txt
export run out/vectors.bin.gz
export subword-run out/model.bin --format fasttext
plot run --out out/map.png
plot run --history --out out/history.png
explore run --out out/page.html
"""

# A name is an attribute of `Inputs` or of the package.
FUNCTIONS = """
train(token_lists, epochs=1)
train(lines, epochs=1)
train(one_line, epochs=1)
train(lines, epochs=1, tokenizer=str.split)
train(array, epochs=1, min_count=5)
train(id_lists, epochs=1)
train(events, epochs=1, item="item", group="user", order="time")
train(edges, epochs=1, walks=2, graph=True)
train(network, epochs=1, walks=2)
train(adjacency, epochs=1, walks=2)
resume("stopped")
holdout(events, epochs=1, item="item", group="user", order="time")
load("run")
load("vectors.bin")
load("vectors.txt")
load("fasttext.bin")
Embeddings(v.words, v.w_in)
fresh.most_similar(a)
fresh.verify()
v.most_similar(a)
v.most_similar_cosmul([a, b], [c])
str(errors.UnknownWordError(many[-1] + "ь", v.words))
v.analogy(a, b, c)
v.neighbours(many)
v.predict_output_word([a, b])
v.context_probabilities(a)
v.similarity(a, b), v.distance(a, b), v.get_vector(a), v.get_index(a), a in v, v.tokenize(a)
v.n_similarity(many, many), v.get_mean_vector(many), v.doesnt_match(many)
v.most_similar_to_given(a, many), v.rank_by_centrality(many)
v.similar_by_word(a), v.similar_by_vector(v[a]), v.relative_cosine_similarity(a, b)
v.distances(a), v.closer_than(a, b), v.rank(a, b), v.cosine_similarities(v[a], v.w_in)
v.get_normed_vectors()
v[v.words]
v.embed(lines)
v.embed(token_lists)
v.embed(long_texts)
subword_vectors[v.words]
shop_vectors.recommend([a, b])
list(shop_vectors.recommend_many(histories))
v.evaluate("analogies.txt"), v.evaluate("pairs.txt")
v.evaluate_word_analogies("analogies.txt"), v.evaluate_word_pairs("pairs.txt", delimiter=" ")
node_vectors.evaluate_labels("labels.txt")
v.compare(subword_vectors)
v.align_to(subword_vectors)
v.save("out/run")
v.export("out/vectors.tsv")
Word2Vec(token_lists, epochs=1)
model.build_vocab(token_lists, update=True)
model.train(token_lists, total_examples=len(token_lists), epochs=1)
Word2Vec(min_count=1).build_vocab_from_freq(v.key_to_index)
model.save("out/model"), Word2Vec.load("out/model")
KeyedVectors.load_word2vec_format("vectors.bin", binary=True)
KeyedVectors(v.dim).add_vectors(v.words, v.w_in)
[kv.add_vector(word + "!", v[word]) for word in many[:100]]
kv.vectors_for_all(v.words)
kv.intersect_word2vec_format("vectors.bin", binary=True)
kv.unit_normalize_all()
kv.save_word2vec_format("out/vectors.bin", binary=True)
"""


def _measure_process(command: list[object], directory: Path) -> tuple[float, float]:
    start_time = time.perf_counter()
    process = start_process(command, directory)
    stderr = process.stderr and process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise hogwild_w2v.HogwildError(stderr)
    return time.perf_counter() - start_time, usage.ru_maxrss * 1024


def measure_command(line: str, inputs: Inputs, launcher: ProcessPoolExecutor) -> tuple[float, float]:
    """Run the command `line` on `inputs`. Return its seconds and the peak bytes of its largest process.

    `launcher` starts it, because a child of this large process would inherit this process's peak RSS.
    """
    arguments = [
        inputs.ensure_file(argument)
        for argument in re.sub(r"{(\w+)}", lambda name: getattr(inputs, name[1]), line).split()
    ]
    if arguments[0] in ("train", "scale", "holdout"):
        arguments += ["--epochs", "1", "--no-cache", *["--out", "out/run"] * (arguments[0] != "holdout")]
    return launcher.submit(_measure_process, [*CLI, *arguments], Path.cwd()).result()


def measure_call(call: str, inputs: Inputs) -> tuple[float, float]:
    """Evaluate the expression `call` on `inputs`. Return its seconds and the peak RSS increase in bytes."""
    for text in re.findall(r'"(.+?)"', call):
        inputs.ensure_file(text)
    used_names = set(re.findall(r'(?<![.\w"/])\w+(?![\w="])', call))
    exported_names = {hogwild_w2v: [*hogwild_w2v.__all__, "errors"], inputs: dir(inputs)}
    names = {
        name: getattr(owner, name)
        for owner in exported_names
        for name in used_names.intersection(exported_names[owner])
    }
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    initial_rss, start_time = psutil.Process().memory_info().rss, time.perf_counter()
    eval(call, names)
    elapsed_seconds = time.perf_counter() - start_time
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return elapsed_seconds, max(peak - initial_rss, 0)


def compile_kernels(directory: Path) -> None:
    """Compile the kernel variants into the cache in `directory`, so that no measurement includes compilation."""
    for flags in (["--architecture", "cbow"], ["--objective", "hierarchical"], ["--subwords", "3"]):
        time_command([*CLI, "train", "demo", "--epochs", 1, *flags], directory)


def main(
    tasks: Annotated[str, typer.Option(help="A regular expression that selects the tasks.")] = "",
    sizes: Annotated[str, typer.Option(help="Any of tiny, large and tenfold.")] = "tiny,large",
    keep: Annotated[Path | None, typer.Option(help="A directory that keeps the inputs for reuse.")] = None,
) -> None:
    """Measure each task once per input size."""
    logging.disable()  # Every run on random text would log a quality warning.
    commands, original_directory = COMMANDS.strip().splitlines(), Path.cwd()
    results: dict[str, list[str]] = {
        task: [] for task in commands + FUNCTIONS.strip().splitlines() if re.search(tasks, task)
    }
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as launcher:
        for size in sizes.split(","):
            (directory := Path(keep or scratch, f"everything-{size}").absolute()).mkdir(parents=True, exist_ok=True)
            os.environ["HOGWILD_W2V_CACHE"] = str(directory / "cache")
            inputs = Inputs(TOKENS[size])
            os.chdir(directory)
            compile_kernels(directory)
            for task, cells in results.items():
                for output in ("out", "stopped"):
                    shutil.rmtree(output, ignore_errors=True)
                Path("out").mkdir()
                measure = partial(measure_command, launcher=launcher) if task in commands else measure_call
                try:
                    elapsed_seconds, peak = measure(task, inputs)
                    cells.append(f"{elapsed_seconds:.3f} ({peak / 1e6:,.0f})")
                except hogwild_w2v.HogwildError as error:
                    cells.append(f"failed: {error}")
                print(size, task, cells[-1], sep=" | ", flush=True)
            os.chdir(original_directory)
    rows = ([task, *cells] for task, cells in results.items())
    create_console().print(build_table("Seconds (MB)", ["Task", *sizes.split(",")], rows))
    raise typer.Exit(any(cell.startswith("failed") for cells in results.values() for cell in cells))


if __name__ == "__main__":
    typer.run(main)
