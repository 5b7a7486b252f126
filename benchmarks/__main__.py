"""Time the models beside their baselines, and print Markdown tables. It uses a GPU if there is one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.data import settings_for

GENERATED = "20000x20000x600000"
OURS = ["FlowCF", "CFlowCF", "StageCF", "GuidedFlowCF", "GuidedStageCF"]
# The paper's settings, and batches large enough that validation is fair to the baselines.
EQUAL = {"dims_mlp": [300, 300], "n_steps": 9, "train_batch_size": 4096, "train_neg_sample_args": None}
EQUAL |= {"eval_batch_size": 40_960_000, "show_progress": False}


class Benchmark:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, Path(scratch)

    def job(self, name, **arguments):
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
        words = [sys.executable, "-m", "benchmarks.jobs", name, json.dumps(arguments)]
        start = time.perf_counter()
        done = subprocess.run(words, cwd=self.scratch, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} {arguments} failed:\n{done.stderr[-2000:]}")
        return json.loads(done.stdout.splitlines()[-1]) | {"process": time.perf_counter() - start}

    def settings(self, dataset):
        return settings_for(dataset, self.options.data_path.absolute(), self.scratch)

    def command(self, name, dataset, settings, *words):
        (self.scratch / "settings.yaml").write_text(yaml.safe_dump(self.settings(dataset) | settings))
        words = [name, f"--dataset={dataset}", "--config_files=settings.yaml", "--result_file=result.json", *words]
        return self.job("command", words=words), json.loads((self.scratch / "result.json").read_bytes())

    def cases(self, datasets, models):
        return [(data, model) for data in self.options.datasets or datasets for model in self.options.models or models]

    def epochs(self):
        """Each stage of RecBole's pipeline: FlowCF beside the dense one, at equal settings."""
        for data, model in self.cases(
            ["ml-100k", "ml-1m", "amazon-beauty", GENERATED, "gowalla"], ["DenseFlowCF", "FlowCF"]
        ):
            settings = self.settings(data) | EQUAL | ({"dims_mlp": [600]} if data == "amazon-beauty" else {})
            repeats = 7 if data.startswith("ml-1") else 1 if model == "DenseFlowCF" else 3
            yield data, model, self.job("stages", model=model, dataset=data, settings=settings, repeats=repeats)

    def models(self):
        """The same stages at each model's defaults. On large data, RecBole's models are timed on two batches."""
        for data, model in self.cases(["ml-100k", "ml-1m", GENERATED, "gowalla"], [*OURS, "MultiVAE", "DiffRec"]):
            settings = self.settings(data) | {
                "eval_batch_size": EQUAL["eval_batch_size"],
                "train_neg_sample_args": None,
            }
            batches = None if model in OURS or data.startswith("ml-1") else 2
            yield (
                data,
                model,
                self.job("stages", model=model, dataset=data, settings=settings, repeats=1, batches=batches),
            )

    def interfaces(self):
        """Whole processes of 130 epochs, and the time that a search spends outside its trials' training."""
        settings = EQUAL | {"epochs": 130, "stopping_step": 130}
        for data, model in self.cases(["ml-1m"], ["FlowCF", "DenseFlowCF"]):
            if model != "DenseFlowCF":
                yield data, f"{model}, train", self.command("train", data, settings, f"--model={model}")[0]
                (self.scratch / "space.hyper").write_text("n_steps choice [2,3,4,5,6,7,8,9,10,11]")
                words, times = [f"--model={model}", "--params_file=space.hyper"], []
                for trials in (2, 10):
                    more = [f"--max_evals={trials}", f"--output=tune-{data}-{model}-{trials}"]
                    measured, result = self.command("tune", data, settings | {"epochs": 1}, *words, *more)
                    times.append(measured["process"] - sum(trial["seconds"] for trial in result["trials"]))
                yield (
                    data,
                    f"{model}, tune, 10 trials of 1 epoch",
                    measured | {"overhead a trial": (times[1] - times[0]) / 8},
                )
            whole = self.settings(data) | settings
            yield data, f"{model}, run_recbole", self.job("run_recbole", model=model, dataset=data, settings=whole)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "recbole_gencf", "train", "--help"], check=True, capture_output=True)
        yield "", "--help", {"process": time.perf_counter() - start}

    def stagecf(self):
        """Seconds for all users: StageCF beside the literal one. Give --checkpoint to spare the training."""
        checkpoint = self.options.checkpoint
        if checkpoint is None:
            words = [
                "train",
                "--model=StageCF",
                "--dataset=gowalla",
                f"--data_path={self.options.data_path.absolute()}",
            ]
            self.job("command", words=[*words, "--result_file=result.json"])
            checkpoint = Path(json.loads((self.scratch / "result.json").read_bytes())["checkpoint"])
        yield (
            "gowalla",
            "StageCF",
            self.job("literal_stagecf", checkpoint=str(checkpoint.absolute()), users=self.options.users),
        )

    def serving(self):
        """Saved models after 3 epochs, or those of --model_dirs, and `import` on 10 million rows."""
        for folder in self.options.model_dirs:
            yield "", folder.name, self.job("serving", model_dir=str(folder.absolute()))
        for data, model in [] if self.options.model_dirs else self.cases(["ml-1m", GENERATED, "gowalla"], OURS):
            _, result = self.command("train", data, {"epochs": 3, "valid_users": 2000}, f"--model={model}")
            yield data, model, self.job("serving", model_dir=result["model_dir"])
        name = "136674x13681x10000000"
        file = Path(self.settings(name)["data_path"], name, f"{name}.inter")
        yield name, "import", self.job("command", words=["import", str(file), "--dataset=imported"])

    def scale(self):
        """One epoch on large generated data. Shapes that differ tenfold show how cost grows."""
        shapes = ["136674x13681x10000000", "100000x20000x2000000", "1000000x20000x20000000", "100000x200000x2000000"]
        for data, model in self.cases(
            [*shapes, "100000x200000x2000000+extremes", "1000000x200000x20000000"], ["FlowCF"]
        ):
            settings = self.settings(data) | {"train_batch_size": self.options.batch_size, "valid_users": 5000}
            yield data, model, self.job("stages", model=model, dataset=data, settings=settings, repeats=1, serve=True)


def print_table(title, rows):
    columns = list(dict.fromkeys(key for *_, measured in rows for key in measured))
    print(f"\n{title}\n\n| data | what | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 2)}")
    for data, what, measured in rows:
        cells = (
            format(measured[key], ".3g" if measured[key] < 100 else ",.0f") if key in measured else ""
            for key in columns
        )
        print(f"| {data} | {what} | {' | '.join(cells)} |", flush=True)


def main():
    suites = ["epochs", "models", "interfaces", "stagecf", "serving", "scale"]
    epilog = "\n".join(f"{name}: {getattr(Benchmark, name).__doc__}" for name in suites)
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--datasets", nargs="+", help="presets, or generated shapes such as 20000x20000x600000")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--batch_size", type=int, default=4096, help="for the suite scale")
    parser.add_argument("--users", type=int, default=128, help="how many the StageCF samplers are timed on")
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--model_dirs", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.suites:
            suite, rows = getattr(Benchmark(options, scratch), name), []
            for row in suite():
                print(*row, file=sys.stderr, flush=True)
                rows.append(row)
            print_table(suite.__doc__, rows)


if __name__ == "__main__":
    main()
