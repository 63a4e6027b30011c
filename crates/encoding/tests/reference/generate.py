# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy==2.4.6", "scikit-learn==1.9.1"]
# ///
"""Writes seeded inputs and scikit-learn's answers to scikit_learn.json, beside this file."""

import itertools
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import (
    LabelEncoder,
    MultiLabelBinarizer,
    OneHotEncoder,
    OrdinalEncoder,
    TargetEncoder,
)

Case = dict[str, Any]

RNG = np.random.default_rng(0)
# Each column's values and how often they come. The ties test which of equals is kept.
COUNTS: list[dict[str | None, int]] = [
    {"b": 9, "Z": 9, "é": 4, "a": 4, "10": 2, "9": 1, "": 1},
    {"yes": 18, "no": 12},
    {"x": 14, None: 8, "y": 5, "w": 3},
    {"p": 20, "q": 8, None: 2},
]
DECLARED = [
    ["é", "b", "Z", "unseen", "a", "9", "10", ""],
    ["yes", "no"],
    ["y", "x", "w", None],
    ["q", "p", None],
]
GROUPINGS: list[Case] = [
    {},
    {"min_frequency": 4},
    {"min_frequency": 0.2},
    {"max_categories": 1},
    {"max_categories": 2},
    {"max_categories": 4},
    {"min_frequency": 3, "max_categories": 3},
]


def column(counts: dict[str | None, int]) -> Any:
    values = [value for value, count in counts.items() for _ in range(count)]
    return RNG.permutation(np.array(values, dtype=object))


TRAIN = np.stack([column(counts) for counts in COUNTS], axis=1)
# Every value of every column, and then a row of unknown ones.
KNOWN = [[list(counts)[row % len(counts)] for counts in COUNTS] for row in range(7)]
TEST = np.array([*KNOWN, ["new"] * 4], dtype=object)


def rows_for(unknown: str) -> Any:
    return TEST[:-1] if unknown == "error" else TEST


def one_hot_cases() -> list[Case]:
    cases = []
    for grouping, drop, unknown, declared in itertools.product(
        GROUPINGS,
        [None, "first", "if_binary"],
        ["error", "ignore", "infrequent_if_exist"],
        [False, True],
    ):
        encoder = OneHotEncoder(
            categories=DECLARED if declared else "auto",
            drop=drop,
            handle_unknown=unknown,
            sparse_output=False,
            **grouping,
        ).fit(TRAIN)
        hot = encoder.transform(rows_for(unknown))
        drops = encoder.drop_idx_ if encoder.drop_idx_ is not None else [None] * 4
        groups = encoder.infrequent_categories_ if grouping else [None] * 4
        # Where scikit-learn writes an unknown value as the dropped category, we refuse.
        ambiguous = any(
            dropped is not None
            and (unknown == "ignore" or (unknown != "error" and group is None))
            for dropped, group in zip(drops, groups, strict=True)
        )
        case = {**grouping, "drop": drop, "unknown": unknown, "declared": declared}
        if not ambiguous:
            case["names"] = ",".join(encoder.get_feature_names_out())
            case["hot"] = ["".join(str(int(value)) for value in row) for row in hot]
            decoded = encoder.inverse_transform(hot) if hot.shape[1] else None
            case["decoded"] = (
                None if decoded is None else decoded[[0, 3, 5, -1]].tolist()
            )
        cases.append(case)
    return cases


def with_nan(table: Any) -> Any:
    """scikit-learn gives `encoded_missing_value` to NaN, and takes None for a category."""
    return [[np.nan if value is None else value for value in row] for row in table]


def ordinal_cases() -> list[Case]:
    cases = []
    for grouping, unknown, missing, declared in itertools.product(
        GROUPINGS, ["error", "use_encoded_value"], [None, -2], [False, True]
    ):
        prepare = list if missing is None else with_nan
        encoder = OrdinalEncoder(
            categories=prepare(DECLARED) if declared else "auto",
            handle_unknown=unknown,
            unknown_value=None if unknown == "error" else -1,
            encoded_missing_value=missing or np.nan,
            **grouping,
        ).fit(np.array(prepare(TRAIN), dtype=object))
        codes = encoder.transform(np.array(prepare(rows_for(unknown)), dtype=object))
        options = {
            **grouping,
            "unknown": unknown,
            "missing": missing,
            "declared": declared,
        }
        cases.append({**options, "codes": codes.astype(int).tolist()})
    return cases


def target_cases() -> list[Case]:
    folds = RNG.permutation(len(TRAIN)) % 3
    targets = {
        "continuous": RNG.normal(5, 2, len(TRAIN)).round(2),
        "binary": RNG.integers(0, 2, len(TRAIN)),
        "multiclass": RNG.integers(0, 3, len(TRAIN)),
    }
    cases = []
    for (kind, y), smooth in itertools.product(targets.items(), ["auto", 0.0, 2.5]):
        encoder = TargetEncoder(
            target_type=kind, smooth=smooth, cv=PredefinedSplit(folds)
        )
        cross_fitted = encoder.fit_transform(TRAIN, y)
        cases.append(
            {
                "kind": kind,
                "smooth": smooth,
                "targets": y.tolist(),
                "folds": folds.tolist(),
                "names": encoder.get_feature_names_out().tolist(),
                "cross_fitted": cross_fitted.round(10).ravel().tolist(),
                "encoded": encoder.transform(TEST).round(10).ravel().tolist(),
            }
        )
    return cases


def label_case() -> Case:
    labels = TRAIN[:, 0].tolist()
    numbers = RNG.integers(-5, 12, 20).tolist()
    sets = [RNG.choice(labels, size).tolist() for size in [3, 0, 5, 1, 8]]
    binarizer = MultiLabelBinarizer().fit(sets)
    return {
        "labels": labels,
        "codes": LabelEncoder().fit_transform(labels).tolist(),
        "numbers": numbers,
        "number_codes": LabelEncoder().fit_transform(numbers).tolist(),
        "sets": sets,
        "classes": binarizer.classes_.tolist(),
        "hot": binarizer.transform(sets).tolist(),
    }


def hashing_cases() -> Case:
    letters = list("abcdefgh é日")
    words = ["".join(RNG.choice(letters, length % 19)) for length in range(40)]
    inputs = {
        "tokens": [RNG.choice(words, size).tolist() for size in [12, 0, 40]],
        "numbers": [
            [(str(word), RNG.integers(-9, 9) / 10) for word in RNG.choice(words, 16)]
            for _ in range(2)
        ],
        "strings": [list(zip(words[:9], words[9:18], strict=True))],
    }
    cases = []
    for kind, width, sign, dtype in itertools.product(
        inputs, [1, 7, 2**20, 2**31 - 2], [True, False], ["float32", "float64"]
    ):
        input_type = "string" if kind == "tokens" else "pair"
        hasher = FeatureHasher(
            width, input_type=input_type, alternate_sign=sign, dtype=dtype
        )
        matrix = hasher.transform(inputs[kind])
        cases.append(
            {
                "kind": kind,
                "width": width,
                "sign": sign,
                "dtype": dtype,
                "offsets": matrix.indptr.tolist(),
                "indices": matrix.indices.tolist(),
                # As text, since a JSON reader may change the last bit of a number.
                "values": " ".join(repr(float(value)) for value in matrix.data),
            }
        )
    return {**inputs, "cases": cases}


def main() -> None:
    warnings.filterwarnings("ignore", "Found unknown categories")
    reference = {
        "train": TRAIN.tolist(),
        "test": TEST.tolist(),
        "declared": DECLARED,
        "one_hot": one_hot_cases(),
        "ordinal": ordinal_cases(),
        "target": target_cases(),
        "labels": label_case(),
        "hashing": hashing_cases(),
    }
    text = json.dumps(reference, ensure_ascii=False, separators=(",", ":"))
    Path(__file__).with_name("scikit_learn.json").write_text(
        text + "\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
