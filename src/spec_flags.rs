//! Writes a [`Spec`] as the flags that ask for it, for job scripts and for showing how a spill was made. The results
//! are bash words. `cli/keys.rs` reads the flags.

use std::mem::discriminant;

use crate::spec::{Column, Filter, Fold, Format, Framing, Key, KeyEdge, Notation, Order, Partitioner, Spec, Ties};
use crate::text::{ByteString, quoted};

/// Each order that a key can ask for, with its letter in `-k` and its word in `--sort`.
pub(crate) const ORDERS: [(char, &str, Order); 7] = [
    ('D', "date", Order::Date),
    ('g', "general-numeric", Order::General),
    ('h', "human-numeric", Order::Human),
    ('M', "month", Order::Month),
    ('n', "numeric", Order::Numeric),
    ('R', "random", Order::Random([0; 16])),
    ('V', "version", Order::Version),
];

/// The flags for all of `spec`. Its split points, if it has any, are expected in a file called `cuts`.
pub(crate) fn all(spec: &Spec) -> String {
    let field_name = |field: usize| spec.column(field).map_or(field.to_string(), |column| column.name.clone());
    let mut flags = format!("{} --partitions {}", order(spec), spec.partitions);
    if let Fold::Aggregate(aggregates) = &spec.fold {
        let written = aggregates.iter().map(|aggregate| match aggregate.field() {
            Some(field) => format!("{}:{}", aggregate.name(), field_name(field)),
            None => aggregate.name(),
        });
        flags += &format!(" --aggregate {}", quoted(&written.collect::<Vec<_>>().join(",")));
        flags += &row_format(spec);
    }
    if let Fold::PerGroup { count, keys } = spec.fold {
        flags += &format!(" --per-group {count} --group-keys {keys}");
    }
    match spec.partitioner {
        _ if spec.join().is_some() => format!("{flags} # the left side of a join"),
        Partitioner::Hash { keys: 1 } | Partitioner::Fixed(_) => flags,
        Partitioner::Hash { keys } => format!("{flags} --partition-keys {keys}"),
        Partitioner::Java(_) => format!("{flags} # partitioned as in Hadoop"),
        Partitioner::Cuts(_) => format!("{flags} --cuts cuts"),
        Partitioner::Field(field) => format!("{flags} --partition-field {}", quoted(&field_name(field))),
    }
}

/// The flag for the format of an aggregate's rows, after a space, if the spec has one.
pub(crate) fn row_format(spec: &Spec) -> String {
    spec.rows.as_ref().map_or_default(|rows| format!(" --output-format {}", rows.format.name()))
}

/// The flags for the format and the keys of `spec`, without its partitions and aggregates.
pub(crate) fn order(spec: &Spec) -> String {
    let mut flags = Vec::from_iter(
        spec.separator.filter(|&byte| spec.preset.is_none_or(|preset| preset.rules().separator != byte)).map(separator),
    );
    flags.extend(spec.table.as_ref().map(|table| match table.format {
        Format::Csv => "--csv".to_owned(),
        Format::Tsv => "--tsv".to_owned(),
        Format::Jsonl => "--jsonl".to_owned(),
    }));
    flags.extend(spec.framing.escape().map(|byte| format!("--escape {}", quoted(&ByteString::from_bytes([byte])))));
    flags.extend(spec.table.iter().filter(|table| table.syntax.keeps_quotes).map(|_| "--no-quotes".to_owned()));
    flags.extend(spec.preset.map(|preset| format!("--preset {}", preset.rules().name)));
    let as_flags = |letters: String| letters.chars().map(|letter| format!("-{letter}")).collect::<Vec<_>>();
    match spec.keys.iter().find(|key| spec.is_whole_row(key) || spec.has_coordinate_keys()) {
        // A table or a preset gets these keys when none is given, so only the global options are needed.
        Some(key) => flags.extend(as_flags(letters(key))),
        None if spec.table.is_none() => flags.extend(spec.keys.iter().map(|key| format!("-k{}", key_notation(key)))),
        None if let Some(keys) = numbered_keys(spec) => flags.extend(keys),
        None => {
            // A key by value has no letters of its own, and takes the global ones.
            let by_value = spec.keys.iter().find(|key| key.order == Order::Value);
            let global = by_value.map_or_default(|key| letters(&Key { reverse: false, ..key.clone() }));
            flags.extend(spec.keys.iter().map(|key| format!("--by {}", quoted(&named_key(spec, key, &global)))));
            flags.extend(as_flags(global));
        }
    }
    let Notation { decimal, date_format, nulls, .. } = spec.notation();
    flags.extend(decimal.map(|mark| format!("--decimal {}", mark.symbol())));
    flags.extend(date_format.iter().map(|format| format!("--date-format={}", quoted(format))));
    flags.extend(nulls.iter().map(|text| format!("--null={}", quoted(text))));
    flags.extend(spec.locale.as_ref().map(|locale| format!("--locale={}", quoted(&locale.name))));
    let rankings = spec.keys.iter().zip(1..).filter(|(key, _)| !key.follows_header());
    let rankings = rankings.filter_map(|(key, number)| Some((number, key.ranking.as_ref()?)));
    flags.extend(rankings.map(|(number, ranking)| format!("--key-order {number}:{}", quoted(&ranking.file))));
    let switches = [
        (spec.framing == Framing::Nul, "-z"),
        (spec.ties == Ties::ReversedRecord, "-r"),
        (spec.ties == Ties::InputOrder && matches!(spec.fold, Fold::None | Fold::PerGroup { .. }), "-s"),
        (spec.fold == Fold::Unique, "-u"),
    ];
    flags.extend(switches.iter().filter(|switch| switch.0).map(|switch| switch.1.to_owned()));
    flags.join(" ")
}

/// The `-t` flag for a separator.
pub(crate) fn separator(separator: u8) -> String {
    match separator {
        b'\t' => r"-t '\t'".to_owned(),
        0 => r"-t '\0'".to_owned(),
        _ => format!("-t {}", quoted(&ByteString::from_bytes([separator]))),
    }
}

/// The `-k` flags for the keys of a table, if they can all be given that way.
fn numbered_keys(spec: &Spec) -> Option<Vec<String>> {
    let flag = |key: &Key| {
        let column = spec.column(key.start.field).filter(|_| key.order != Order::Value)?;
        let is_numbered = column.place.is_some_and(|place| *column == Column::numbered(place + 1));
        // With no letter it would take the global -r.
        let keeps_direction = !letters(key).is_empty() || spec.ties != Ties::ReversedRecord;
        (is_numbered && keeps_direction).then(|| format!("-k{0},{0}{1}", column.name, letters(key)))
    };
    spec.keys.iter().map(flag).collect()
}

/// The argument of `--by` for a key, beside these `global` letters and any `-r` for the ties.
fn named_key(spec: &Spec, key: &Key, global: &str) -> String {
    let name = spec.column(key.start.field).map_or_default(|column| column.name.as_str());
    let reverse = key.reverse != (spec.ties == Ties::ReversedRecord);
    let letters = letters(&Key { reverse, ..key.clone() });
    let kind = match key.order {
        Order::Value if reverse => {
            if name.contains(':') {
                "::desc"
            } else {
                ":desc"
            }
        }
        Order::Value => {
            if name.contains(':') {
                ":"
            } else {
                ""
            }
        }
        _ if !letters.is_empty() => &format!(":{letters}"),
        // The word `text` would take the global letters. A letter does not, and these two reversals cancel out.
        _ if !global.is_empty() => ":r:desc",
        _ => ":text",
    };
    format!("{name}{kind}")
}

/// The argument of `-k` for a key, such as `2b,3nr`.
pub(crate) fn key_notation(key: &Key) -> String {
    let edge = |edge: KeyEdge, default_byte: usize| {
        let byte = if edge.byte == default_byte { String::new() } else { format!(".{}", edge.byte) };
        format!("{}{byte}{}", edge.field, if edge.skip_blanks { "b" } else { "" })
    };
    let end = key.end.map(|end| format!(",{}", edge(end, 0))).unwrap_or_default();
    format!("{}{end}{}", edge(key.start, 1), letters(key).replace('b', ""))
}

fn letters(key: &Key) -> String {
    let orders = ORDERS.map(|(letter, _, order)| (letter, discriminant(&key.order) == discriminant(&order)));
    let others = [
        ('b', key.start.skip_blanks),
        ('d', key.filter == Some(Filter::Dictionary)),
        ('i', key.filter == Some(Filter::Printable)),
        ('f', key.fold_case),
        ('r', key.reverse),
    ];
    orders.iter().chain(&others).filter(|pair| pair.1).map(|pair| pair.0).collect()
}
