//! The start of JSON Lines: whether it is that at all, and which fields its first record has.

use serde_json::Value;

/// The paths in the first record of `sample`, for a message about one that no record has. Fails with what to do if the
/// input is one JSON document. `is_whole` says that the input ends with `sample`.
pub(crate) fn json_fields(sample: &[u8], is_whole: bool, wanted: &[String]) -> Result<Vec<String>, String> {
    let text = sample.trim_ascii();
    let (line, is_cut_short) = match memchr::memchr(b'\n', text) {
        Some(end) => (text[..end].trim_ascii(), false),
        None => (text, !is_whole),
    };
    // An array is a record if it has a line to itself, and either others follow it or its elements are asked for.
    let is_only_record = line.len() == text.len() && !wanted.iter().any(|path| path.starts_with(char::is_numeric));
    match line {
        [b'[', ..] if is_only_record || !(line.ends_with(b"]") || is_cut_short) => {
            Err("this is a JSON array, not JSON Lines; convert it with jq -c '.[]'".to_owned())
        }
        [b'{', .., last] if *last == b'}' || is_cut_short => Ok(paths_in(line)),
        [b'{', ..] if line.len() < text.len() => Err("this line is not a whole JSON object; if the JSON is \
            pretty-printed, convert it with jq -c ., or with jq -c '.NAME[]' if its records are in an array NAME"
            .to_owned()),
        _ => Ok(Vec::new()),
    }
}

fn paths_in(record: &[u8]) -> Vec<String> {
    fn paths(name: String, value: &Value) -> Vec<String> {
        let Some(members) = value.as_object() else { return vec![name] };
        let dot = if name.is_empty() { "" } else { "." };
        members.iter().flat_map(|(key, value)| paths(format!("{name}{dot}{key}"), value)).collect()
    }
    let record = mask_non_finite(&record[..record.len().min(1 << 20)]);
    serde_json::from_slice(&record).map_or_default(|record| paths(String::new(), &record))
}

/// A copy of `json` in which Python's `NaN` and `Infinity`, which JSON lacks, are numbers of the same length.
pub(crate) fn mask_non_finite(json: &[u8]) -> Vec<u8> {
    let (mut masked, mut is_in_string, mut at) = (json.to_vec(), false, 0);
    while let Some(&byte) = json.get(at) {
        is_in_string ^= byte == b'"';
        let starts_value = || json[..at].last().is_some_and(|before| b":,[- \t".contains(before));
        let word = [&b"NaN"[..], b"Infinity"].into_iter().find(|word| !is_in_string && json[at..].starts_with(word));
        if let Some(word) = word.filter(|_| starts_value()) {
            masked[at..at + word.len()].copy_from_slice(&b"0e000000"[..word.len()]);
        }
        at += 1 + usize::from(byte == b'\\');
    }
    masked
}
