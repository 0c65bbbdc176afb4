import pytest
import tensorflow as tf
from tft_runs import analyze

from gramsift.transforms import InputError
from gramsift.transforms import tft as sift

SPEC = {
    "words": tf.io.VarLenFeature(tf.string),
    "text": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "pair": tf.io.FixedLenFeature([2], tf.int64),
    "weight": tf.io.FixedLenFeature([], tf.float32),
}
ROW = {"words": ["a", "a", "a"], "text": "a", "label": 1, "pair": [1, 2], "weight": -1.0}


def call(function, tensor, arguments, folder, times=1):
    def preprocessing_fn(inputs):
        named = {key: inputs[arguments[key]] for key in ("labels", "weights") if isinstance(arguments.get(key), str)}
        for _ in range(times):
            getattr(sift, function)(inputs[tensor], **arguments | named)
        return {"label": inputs["label"]}

    analyze(preprocessing_fn, [ROW, ROW | {"label": 0}], SPEC, folder)


@pytest.mark.parametrize(
    "function, tensor, arguments, message",
    [
        ("vocabulary", "weight", {}, "`x` must hold strings or integers, but holds float32"),
        ("vocabulary", "words", {"labels": "text"}, "`labels` must hold integers, but holds string"),
        ("vocabulary", "words", {"labels": [0, 1]}, "`labels` must be a dense, sparse or ragged tensor"),
        ("vocabulary", "words", {"labels": "pair"}, r"`labels` has the shape \(None, 2\).*SparseTensor"),
        ("vocabulary", "words", {"labels": "label", "weights": "pair"}, "a weight is a row's"),
        ("vocabulary", "words", {"weights": "text"}, "`weights` must hold floats or integers"),
        ("vocabulary", "text", {"weights": "pair"}, "one for each token"),
        ("vocabulary", "words", {"top_k": 0}, "`top_k` is 0"),
        ("vocabulary", "words", {"top_k": "many"}, "`top_k` is 'many'"),
        ("vocabulary", "words", {"frequency_threshold": -1}, "`frequency_threshold` is -1"),
        ("vocabulary", "words", {"use_adjusted_mutual_info": True}, "need `labels`"),
        ("vocabulary", "words", {"min_diff_from_avg": 3}, "need `labels`"),
        ("vocabulary", "words", {"coverage_top_k": 3}, "`key_fn` needs"),
        ("vocabulary", "words", {"key_fn": len}, "`key_fn` needs"),
        ("vocabulary", "words", {"key_fn": 3, "coverage_top_k": 3}, "must be a function"),
        ("vocabulary", "words", {"file_format": "csv"}, "`file_format` is 'csv'"),
        ("vocabulary", "words", {"reserved_tokens": "pad"}, "must be a list of strings"),
        ("vocabulary", "words", {"reserved_tokens": ["a", b"a"]}, "a token twice"),
        ("vocabulary", "words", {"reserved_tokens": ["a\nb"]}, "line break"),
        ("compute_and_apply_vocabulary", "words", {"default_value": 0, "num_oov_buckets": 2}, "cannot apply"),
        ("text_features", "label", {}, "`text` must hold strings"),
        ("text_features", "text", {"topk": 3}, "Did you mean 'top_k'"),
        ("text_features", "text", {"score": "mi"}, "needs labels"),
        ("text_features", "text", {"split_on": "("}, "not a valid RE2 pattern"),
        ("text_features", "text", {"labels": "weight"}, "`labels` must hold integers or strings"),
        ("text_features", "text", {"labels": "pair"}, "multi_label=True"),
    ],
)
def test_refused_while_the_graph_is_built(function, tensor, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        call(function, tensor, arguments, tmp_path)


def test_one_file_name_twice(tmp_path):
    with pytest.raises(InputError, match="Two vocabularies have the file name 'v'"):
        call("vocabulary", "words", {"vocab_filename": "v"}, tmp_path, times=2)


def test_outside_a_preprocessing_fn():
    with pytest.raises(InputError, match="inside a `preprocessing_fn`"):
        sift.vocabulary(tf.constant(["a"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"labels": "label"}, "The token b'a' occurs 6 times in 2 rows"),
        ({"labels": "label", "weights": "weight"}, "the weight -1 in 'weights' is negative"),
        ({"weights": "weight"}, "2 weights where it needs 6"),
    ],
)
def test_refused_during_the_analysis(arguments, message, tmp_path):
    with pytest.raises(Exception, match=message):
        call("vocabulary", "words", arguments, tmp_path)
