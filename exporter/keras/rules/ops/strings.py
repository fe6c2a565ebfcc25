"""Functions of `tf.strings` that clean text before a layer looks it up."""

from graphferry.exporter.keras.functions import wrappers

wrappers(
    {
        "tf.strings.as_string": "AsString input; precision scientific shortest width fill",
        "tf.strings.lower": "StringLower input; encoding",
        "tf.strings.regex_replace": "StaticRegexReplace input; pattern rewrite replace_global",
        "tf.strings.strip": "StringStrip input",
        "tf.strings.to_hash_bucket_fast": "StringToHashBucketFast input; num_buckets",
        "tf.strings.to_number": "StringToNumber input; out_type",
        "tf.strings.upper": "StringUpper input; encoding",
    }
)
