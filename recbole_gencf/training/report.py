"""What stands beside a run's test figures: those of users with no history, and those of the best plain rule."""

from typing import Any

from recbole_gencf.host import pipeline
from recbole_gencf.host.config import changed
from recbole_gencf.host.parts import merge_first
from recbole_gencf.models.properties import model_defaults
from recbole_gencf.models.rules import BuyAgain, Popular, Trending
from recbole_gencf.training.fitting import Run


def new_users_result(run: Run) -> dict[str, float] | None:
    """Only a split by time tests them apart."""
    train, valid, test = run.splits.parts(run.config)
    if test.known is None or run.test_data is None:
        return None
    rows = test.known.rows_of(test, new_users=True)
    rows.known = None
    return run.trainer.evaluate(pipeline.build_loaders(run.config, [train, valid, rows])[2], False)


def best_rule(run: Run) -> dict[str, Any]:
    """The name and the figures of the rule that does best on the test rows. It sees the rows that the model saw."""
    config, rules = run.config, {"Pop": Popular}
    if run.test_data is None or config["eval_args"]["mode"]["test"] == "labeled":
        return {}
    train = merge_first(run.splits.parts(config), config["merged_parts"] or 1)[0]
    rules |= {"Trending": Trending} if train.timed else {}
    rules |= {"BuyAgain": BuyAgain} if config["repeatable"] else {}
    results = {}
    for name, rule in rules.items():
        model = rule(changed(config, **model_defaults(rule)), train).to(config["device"])
        results[name] = pipeline.evaluated_like(run.trainer, model, run.test_data)
    metric, sign = config["valid_metric"].lower(), 1 if config["valid_metric_bigger"] else -1
    best = max(results, key=lambda name: sign * results[name][metric])
    return {"best_rule": best, "best_rule_result": results[best]}
