"""Time the models beside their baselines, and print Markdown tables. It uses a GPU if there is one."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GENERATED = "20000x20000x600000"
OURS = ["FlowCF", "CFlowCF", "StageCF", "MaskCF", "GuidedFlowCF", "GuidedStageCF", "GuidedMaskCF"]
# Batches large enough that validation is fair to the baselines.
COMMON = {"eval_batch_size": 40_960_000, "train_neg_sample_args": None, "show_progress": False}
TESTED_ONLY = "--train_on_all=False"  # so that our commands do the work that run_recbole does
EQUAL = {"dims_mlp": [300, 300], "n_steps": 9, "train_batch_size": 4096}  # the paper's settings
ORDER = ["import", "data", "load", "build", "epoch", "validation", "guide", "test", "rank", "write", "process", "limit"]


class Benchmark:
    def __init__(self, options, scratch):
        self.options, self.scratch, self.prepared = options, Path(scratch), {}

    def job(self, name, **arguments):
        env = os.environ | {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}  # for the baselines and for our models alike
        env["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent.parent), *filter(None, [env.get("PYTHONPATH")])])
        words = [sys.executable, "-m", "benchmarks.jobs", name, json.dumps(arguments)]
        start = time.perf_counter()
        done = subprocess.run(words, cwd=self.scratch, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} {arguments} failed with {done.returncode}:\n{done.stderr[-2000:]}")
        measured = json.loads(done.stdout.splitlines()[-1])
        whole = time.perf_counter() - start - measured.pop("aside", 0)
        return measured | ({"process": whole} if "import" in measured and not arguments.get("batches") else {})

    def settings(self, dataset, **more):
        if dataset not in self.prepared:  # in a job, because children inherit this process's peak memory
            self.prepared[dataset] = self.job("settings", dataset=dataset, data_path=str(self.options.data_path))
        return self.prepared[dataset] | COMMON | more

    def command(self, name, dataset, model, settings, *words):
        """The timings and the result of `train` or `tune`."""
        (self.scratch / "settings.yaml").write_text(json.dumps(settings))
        words = [name, f"--dataset={dataset}", f"--model={model}", "--config_files=settings.yaml", *words]
        words += ["--result_file=result.json", *([TESTED_ONLY] if name == "train" else [])]
        measured = self.job("command", words=words, model=model)
        return measured, json.loads((self.scratch / "result.json").read_bytes())

    def tune(self, dataset, model, trials):
        (self.scratch / "space.hyper").write_text("learning_rate uniform 0.001,0.002")
        words = ["--params_file=space.hyper", f"--max_evals={trials}", f"--output={tempfile.mkdtemp(dir=self.scratch)}"]
        return self.command("tune", dataset, model, self.settings(dataset, epochs=1), *words)

    def recommend(self, result, *words):
        return self.job("command", words=["recommend", result["model_dir"], "--k=20", "--output=top.csv", *words])

    def cases(self, datasets, models):
        return [(data, model) for data in self.options.datasets or datasets for model in self.options.models or models]

    def epochs(self):
        """FlowCF beside the dense one, at equal settings, through run_recbole up to the test."""
        datasets = ["ml-100k", "ml-1m", "amazon-beauty", GENERATED, "gowalla"]
        for data, model in self.cases(datasets, ["DenseFlowCF", "FlowCF"]):
            epochs = 11 if data.startswith("ml-1") else 1 if model == "DenseFlowCF" else 3
            settings = self.settings(data, **EQUAL, epochs=epochs, stopping_step=epochs)
            settings |= {"dims_mlp": [600]} if data == "amazon-beauty" else {}
            yield data, model, self.job("run_recbole", model=model, dataset=data, settings=settings, test=False)

    def processes(self):
        """Whole processes of 130 epochs, the time that a search spends outside its trials' training, and --help."""
        for data, model in self.cases(["ml-1m"], ["DenseFlowCF", "FlowCF"]):
            settings = self.settings(data, **EQUAL, epochs=130, stopping_step=130)
            yield data, f"{model}, run_recbole", self.job("run_recbole", model=model, dataset=data, settings=settings)
            if model in OURS:
                yield data, f"{model}, train", self.command("train", data, model, settings)[0]
                searches = [self.tune(data, model, trials) for trials in (2, 10)]
                few, many = (times["process"] - sum(t["seconds"] for t in found["trials"]) for times, found in searches)
                yield data, f"{model}, tune's overhead a trial", {"process": (many - few) / 8}
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "recbole_gencf", "train", "--help"], check=True, capture_output=True)
        yield "", "--help", {"process": time.perf_counter() - start}

    def interfaces(self):
        """One epoch of each model at its defaults, through each interface. Baselines are scaled up from two batches."""
        for data, model in self.cases(
            ["ml-100k", "ml-1m", GENERATED, "gowalla"], ["DenseFlowCF", "MultiVAE", "DiffRec", *OURS]
        ):
            settings = self.settings(data, epochs=1, **(EQUAL if model == "DenseFlowCF" else {}))
            run = {"model": model, "dataset": data, "settings": settings}
            if model not in OURS:
                yield data, f"{model}, run_recbole", self.job("run_recbole", **run, batches=2, test=False)
                continue
            yield data, f"{model}, run_recbole", self.job("run_recbole", **run)
            measured, result = self.command("train", data, model, settings)
            yield data, f"{model}, train", measured
            yield data, f"{model}, tune", self.tune(data, model, 1)[0]
            yield data, f"{model}, recommend", self.recommend(result)

    def paths(self):
        """An epoch and a validation by the dense definition, by the shortcuts, and as the product chooses."""
        for data, model in self.cases(["ml-1m", "gowalla"], ["FlowCF", "CFlowCF", "StageCF", "MaskCF"]):
            yield (
                data,
                model,
                self.job("paths", dataset=data, model=model, data_path=str(self.options.data_path), epochs=5),
            )

    def stagecf(self):
        """Seconds for all users: StageCF's shortcuts beside its dense definition."""
        for data, model in self.cases(["gowalla"], ["StageCF"]):
            options = {"data_path": str(self.options.data_path), "users": self.options.users}
            yield data, model, self.job("dense_stagecf", dataset=data, **options)

    def importing(self):
        """`import` on 10 million rows."""
        name = "136674x13681x10000000"
        file = Path(self.settings(name)["data_path"], name, f"{name}.inter")
        yield name, "import", self.job("command", words=["import", str(file), "--dataset=imported"])

    def scale(self):
        """`train` for one epoch at the defaults, with 5,000 users validated and no test, then `recommend` for 5,000."""
        shapes = ["136674x13681x10000000", "100000x20000x2000000", "1000000x20000x20000000", "100000x200000x2000000"]
        cases = self.cases([*shapes, "100000x200000x2000000+extremes"], ["FlowCF"])
        for data, model in dict.fromkeys(cases + self.cases(["1000000x200000x20000000"], OURS)):
            settings = self.settings(data, epochs=1, valid_users=5000, eval_args={"split": {"RS": [8, 2, 0]}})
            measured, result = self.command("train", data, model, settings, "--model_dir=model")
            Path(result["checkpoint"]).unlink()
            yield data, f"{model}, train", measured
            yield data, f"{model}, recommend", self.recommend(result, f"--users={','.join(map(str, range(5000)))}")


def print_table(title, rows):
    columns = list(dict.fromkeys(key for *_, measured in rows for key in measured))
    columns.sort(key=lambda key: ORDER.index(key) if key in ORDER else len(ORDER))
    print(f"\n{title}\n\n| data set | what | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 2)}")
    for data, what, measured in rows:
        cells = (
            format(measured[key], ".3g" if measured[key] < 100 else ",.0f") if key in measured else ""
            for key in columns
        )
        print(f"| {data} | {what} | {' | '.join(cells)} |", flush=True)


def absolute(path):
    return Path(path).absolute()


def main():
    suites = ["epochs", "processes", "interfaces", "paths", "stagecf", "importing", "scale"]
    epilog = "\n".join(f"{name}: {getattr(Benchmark, name).__doc__}" for name in suites)
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--datasets", nargs="+", help="presets, or generated shapes such as 20000x20000x600000")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--data_path", type=absolute, default="dataset")
    parser.add_argument("--users", type=int, default=128, help="how many the StageCF samplers are timed on")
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
