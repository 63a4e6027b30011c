# /// script
# dependencies = [
#   "numpy==2.4.6", "scipy==1.17.1", "scikit-learn==1.9.1", "torch==2.16.0",
#   "torchmetrics==1.9.0", "sacrebleu==2.6.0", "rouge-score==0.1.2",
# ]
# ///
"""Writes seeded inputs, and the reference tools' answers for them, to answers.json.

Every number is a small multiple of a power of two, so it is exact in f16 and bf16 too.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchmetrics.functional as tm
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU, CHRF
from scipy import special, stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

ROWS = 60
PAD = -100
rng = np.random.default_rng(0)
weights = rng.integers(1, 13, ROWS) / 4
inputs: dict[str, Any] = {}
answers: dict[str, Any] = {}


def data(name: str, kind: str, predictions: Any, targets: Any) -> None:
    inputs[name] = {"kind": kind, "predictions": predictions, "targets": targets}


def case(
    name: str, source: str, answer: Callable[..., Any], weighted: bool = True
) -> None:
    """`answer` takes targets, predictions and, if `weighted`, `sample_weight`."""
    pair = inputs[source]["targets"], inputs[source]["predictions"]
    answers[f"{name}/{source}"] = {
        "plain": np.ravel(answer(*pair)),
        "weighted": np.ravel(answer(*pair, sample_weight=weights))
        if weighted
        else None,
    }


def after(convert: Callable[..., Any], score: Callable[..., Any], **fixed: Any) -> Any:
    return lambda y, p, **more: score(y, convert(p), **fixed, **more)


def torch_metric(score: Callable[..., Any], **fixed: Any) -> Any:
    return lambda y, p: score(torch.tensor(p), torch.tensor(y), **fixed).numpy()


def unchanged(scores: Any) -> Any:
    return scores


def softmax(logits: Any) -> Any:
    return special.softmax(logits, axis=-1)


def argmax(scores: Any) -> Any:
    return scores.argmax(-1)


def make_inputs() -> None:
    classes = rng.integers(0, 5, ROWS)
    logits = np.round((rng.normal(size=(ROWS, 5)) + 1.5 * np.eye(5)[classes]) * 32) / 32
    data("logits", "logits", logits, classes)
    data("labels", "labels", logits.argmax(1), classes)
    shares = (rng.multinomial(123, softmax(logits)) + 1) / 128
    data("shares", "probabilities", shares, classes)
    flags = rng.integers(0, 2, ROWS)
    margins = np.round((rng.normal(size=ROWS) + flags - 0.5) * 8) / 8
    data("margins", "logits", margins, flags)
    chances = (np.floor(special.expit(margins) * 32) + 0.5) / 32
    data("chances", "probabilities", chances, flags)
    tags = rng.integers(0, 2, (ROWS, 4))
    tags[np.ptp(tags, axis=1) == 0, 0] ^= 1
    odds = special.expit(rng.normal(size=tags.shape) + 2 * tags - 1)
    data("tags", "probabilities", (np.floor(odds * 32) + 0.5) / 32, tags)
    tokens = rng.integers(0, 3, (ROWS, 2))
    scores = np.round((rng.normal(size=(ROWS, 2, 3)) + 2 * np.eye(3)[tokens]) * 16) / 16
    data("sequences", "logits", scores, tokens)
    for name, shape in [("values", (ROWS,)), ("outputs", (ROWS, 3))]:
        truth = rng.integers(1, 60, shape)
        data(name, "values", (truth + rng.integers(0, 25, shape)) / 4, (truth + 9) / 4)
    grades = rng.integers(0, 4, (ROWS, 8)) * rng.integers(0, 2, (ROWS, 8))
    grades[:, 3] = np.maximum(grades[:, 3], 1)
    order = rng.permuted(np.tile(np.arange(1.0, 9.0), (ROWS, 1)), axis=1)
    data("queries", "values", order, grades)
    data("tied queries", "values", order // 3, grades)
    references = rng.integers(0, 6, (ROWS, 12))
    noise = rng.integers(0, 6, references.shape)
    hypotheses = np.where(rng.random(references.shape) < 0.3, noise, references)
    hypotheses[rng.random(references.shape) < 0.3] = PAD
    references[rng.random(references.shape) < 0.2] = PAD
    data("ids", "labels", hypotheses, references)


def specificity(y: Any, p: Any, sample_weight: Any = None) -> Any:
    cells = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight)
    return np.mean(cells[:, 0, 0] / cells[:, 0].sum(1))


def report(y: Any, p: Any, **more: Any) -> Any:
    table = sk.classification_report(y, p, output_dict=True, zero_division=0, **more)
    names = [name for name in table if name.isdigit()] + ["macro avg", "weighted avg"]
    return [list(table[name].values()) for name in names]


def classification() -> None:
    decide: dict[str, Callable[..., Any]] = {
        "logits": argmax,
        "labels": unchanged,
        "margins": lambda p: (p > 0).astype(int),
        "tags": lambda p: (p > 0.5).astype(int),
    }
    ratios = {
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
        "f2": partial(sk.fbeta_score, beta=2),
        "jaccard": sk.jaccard_score,
    }
    for source, to in decide.items():
        case("accuracy", source, after(to, sk.accuracy_score))
        case("hamming", source, after(to, sk.hamming_loss))
        case("report", source, after(to, report))
        case("specificity", source, after(to, specificity))
        only = {"margins": ["binary"], "tags": ["samples"]}.get(source, [])
        for name, score in ratios.items():
            for average in ["micro", "macro", "weighted", None, *only]:
                answer = after(to, score, average=average, zero_division=0)
                case(f"{name} {average}".lower(), source, answer)
        if source == "tags":
            case("confusion", source, after(to, sk.multilabel_confusion_matrix))
            continue
        case("confusion", source, after(to, sk.confusion_matrix))
        case("balanced", source, after(to, sk.balanced_accuracy_score))
        case("matthews", source, after(to, sk.matthews_corrcoef))
        for cost in [None, "linear", "quadratic"]:
            case(
                f"kappa {cost}".lower(),
                source,
                after(to, sk.cohen_kappa_score, weights=cost),
            )
    # scikit-learn lets the higher class win a tie.
    untie = after(lambda p: p - 1e-9 * np.arange(5), sk.top_k_accuracy_score, k=2)
    case("top 2", "logits", untie)
    case("f1 at 0.7", "margins", after(lambda p: special.expit(p) > 0.7, sk.f1_score))
    exact = torch_metric(tm.exact_match, task="multiclass", num_classes=3)
    case("exact", "sequences", after(argmax, exact), False)


def best_f1(y: Any, p: Any, **more: Any) -> Any:
    precision, recall, _ = sk.precision_recall_curve(y, p, **more)
    return np.nanmax(2 * precision * recall / (precision + recall))


def roc_points(y: Any, p: Any, **more: Any) -> Any:
    return sk.roc_curve(y, p, drop_intermediate=False, **more)[:2]


def precision_points(y: Any, p: Any, **more: Any) -> Any:
    precision, recall, _ = sk.precision_recall_curve(y, p, **more)
    return recall[::-1], precision[::-1]


def against_rest(score: Callable[..., Any]) -> Any:
    return lambda y, p, **more: score(np.eye(5)[y], p, **more)


def ranking() -> None:
    for name, score in {
        "roc": sk.roc_auc_score,
        "ap": sk.average_precision_score,
    }.items():
        case(name, "margins", score)
        case(f"{name} binned", "chances", after(lambda p: np.floor(p * 10), score))
        for average in ["micro", "macro", "weighted", None]:
            label = f"{name} {average}".lower()
            case(label, "logits", after(softmax, against_rest(score), average=average))
            case(label, "shares", partial(against_rest(score), average=average))
            case(label, "tags", partial(score, average=average))
        case(f"{name} samples", "tags", partial(score, average="samples"))
        case(
            f"{name} binned",
            "shares",
            after(lambda p: np.floor(p * 8), against_rest(score)),
        )
    case("roc partial", "margins", partial(sk.roc_auc_score, max_fpr=0.3))
    case("roc curve", "margins", roc_points)
    case("precision curve", "margins", precision_points)
    case("best f1", "margins", best_f1)


def probabilistic() -> None:
    to_probability = {
        "logits": softmax,
        "shares": unchanged,
        "margins": special.expit,
        "chances": unchanged,
    }
    for source, to in to_probability.items():
        case("log loss", source, after(to, sk.log_loss))
        case("reduction", source, after(to, sk.d2_log_loss_score))
        case("brier", source, after(to, sk.brier_score_loss))
        task = "multiclass" if source in ("logits", "shares") else "binary"
        for norm in ["l1", "l2", "max"]:
            error = torch_metric(
                tm.calibration_error, task=task, num_classes=5, norm=norm
            )
            case(f"calibration {norm}", source, after(to, error), False)
    case("reliability", "chances", partial(calibration_curve, n_bins=8), False)
    case("perplexity", "sequences", torch_metric(tm.text.perplexity), False)
    case("log loss", "tags", lambda y, p: sk.log_loss(y.ravel(), p.ravel()), False)


def by_output(score: Callable[..., Any]) -> Any:
    def mean(y: Any, p: Any) -> Any:
        pairs = zip(y.reshape(ROWS, -1).T, p.reshape(ROWS, -1).T, strict=True)
        return np.mean([score(*pair).statistic for pair in pairs])

    return mean


def regression() -> None:
    for source in ["values", "outputs"]:
        for name, score in {
            "mae": sk.mean_absolute_error,
            "mse": sk.mean_squared_error,
            "rmse": sk.root_mean_squared_error,
            "msle": sk.mean_squared_log_error,
            "mape": sk.mean_absolute_percentage_error,
            "median": sk.median_absolute_error,
            "pinball": partial(sk.mean_pinball_loss, alpha=0.8),
            "r2": sk.r2_score,
            "explained": sk.explained_variance_score,
        }.items():
            case(name, source, score)
            case(f"{name} each", source, partial(score, multioutput="raw_values"))
        case(
            "smape",
            source,
            torch_metric(tm.symmetric_mean_absolute_percentage_error),
            False,
        )
        case("max", source, lambda y, p: sk.max_error(y.ravel(), p.ravel()), False)
        for name in ["pearsonr", "spearmanr", "kendalltau"]:
            case(name, source, by_output(getattr(stats, name)), False)
    for power in [-1, 0, 1, 1.5, 2, 3]:
        case(
            f"tweedie {power}", "values", partial(sk.mean_tweedie_deviance, power=power)
        )
    case(
        "mean",
        "values",
        lambda _, p, sample_weight=None: np.average(p, weights=sample_weight),
    )


def by_query(score: Callable[..., Any], k: int | None) -> Any:
    one = torch_metric(score, top_k=k)
    return lambda y, p: np.mean([one(*query) for query in zip(y > 0, p, strict=True)])


def retrieval() -> None:
    for source in ["queries", "tied queries"]:
        case("ndcg", source, sk.ndcg_score)
        case("ndcg@3", source, partial(sk.ndcg_score, k=3))
        precision = sk.label_ranking_average_precision_score
        case("map", source, lambda y, p, of=precision, **more: of(y > 0, p, **more))
    case(
        "mrr", "queries", by_query(tm.retrieval.retrieval_reciprocal_rank, None), False
    )
    for name in [
        "average_precision",
        "reciprocal_rank",
        "precision",
        "recall",
        "hit_rate",
    ]:
        case(
            f"{name}@3",
            "queries",
            by_query(getattr(tm.retrieval, f"retrieval_{name}"), 3),
            False,
        )


class WhiteSpace:
    def tokenize(self, text: str) -> list[str]:
        return text.split()


def text_scores(hypotheses: list[str], references: list[list[str]]) -> dict[str, float]:
    """`references` has one list for each hypothesis. Error rates take the first of each."""
    streams = [list(stream) for stream in zip(*references, strict=True)]
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=WhiteSpace())
    rouges = [
        scorer.score_multi(*pair) for pair in zip(references, hypotheses, strict=True)
    ]
    scores = {
        "wer": float(tm.text.word_error_rate(hypotheses, streams[0])),
        "cer": float(tm.text.char_error_rate(hypotheses, streams[0])),
        "bleu": BLEU(tokenize="none").corpus_score(hypotheses, streams).score / 100,
        "chrf": CHRF().corpus_score(hypotheses, streams).score / 100,
        "rouge1 recall": float(np.mean([rouge["rouge1"].recall for rouge in rouges])),
    }
    for name in ["rouge2", "rougeL"]:
        scores[name] = float(np.mean([rouge[name].fmeasure for rouge in rouges]))
    return scores


def text() -> list[dict[str, Any]]:
    def spelt(ids: Any, gap: str) -> list[str]:
        return [gap.join(str(token) for token in row if token != PAD) for row in ids]

    ours, theirs = inputs["ids"]["predictions"], inputs["ids"]["targets"]
    scores = text_scores(spelt(ours, " "), [[text] for text in spelt(theirs, " ")])
    scores["cer"] = float(tm.text.char_error_rate(spelt(ours, ""), spelt(theirs, "")))
    for name, score in scores.items():
        answers[f"{name.lower()}/ids"] = {"plain": [score], "weighted": None}

    def sentence(length: int) -> str:
        words = [
            "og",
            "på",
            "sjø",
            "Sjø",
            "海",
            "a,",
            "en\u00a0",
            "to\t",
            "the",
            "then",
        ]
        return " ".join(rng.choice(words, max(length + int(rng.integers(-1, 3)), 0)))

    corpora = []
    for lengths, count in [
        ([5, 6], 1),
        ([0, 1, 3, 9, 20], 3),
        ([63, 64, 130, 200], 2),
        ([2], 1),
    ]:
        hypotheses = [sentence(length) for length in lengths]
        references = [
            [sentence(length + 1) for _ in range(count)] for length in lengths
        ]
        scores = text_scores(hypotheses, references)
        corpora.append(
            {"hypotheses": hypotheses, "references": references, "scores": scores}
        )
    return corpora


def main() -> None:
    make_inputs()
    for family in [classification, ranking, probabilistic, regression, retrieval]:
        family()
    corpora = text()
    for source in inputs.values():
        for side in ["predictions", "targets"]:
            source[side] = {"shape": source[side].shape, "values": source[side].ravel()}
    everything = {
        "weights": weights,
        "inputs": inputs,
        "answers": answers,
        "corpora": corpora,
    }
    compact = json.dumps(everything, default=np.ndarray.tolist, separators=(",", ":"))
    Path(__file__).with_name("answers.json").write_text(compact + "\n")


if __name__ == "__main__":
    main()
