//! A line of settings, then an input: finding its header, framing its records and encoding their keys.
//!
//! The line has words such as `csv`, `vcf`, `t;`, `k2,2n`, `bNAME:n`, `d%s`, `h2`, `p#`, `c#`, `e\`, `s` and `r`, after `mr-sort`'s
//! flags.

use std::fs;

use crate::cli::key_notation::{parse_key, parse_named_key};
use crate::counters::Counters;
use crate::encode::Encoder;
use crate::entry::{Batch, Layout, Position};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::record::{Chunks, HeaderRule, Input, InputFormat, RowOptions};
use crate::spec::{Column, Format, Framing, Key, Order, Preset, Ranking, Spec, Table, Ties};
use crate::stage::learn_from_inputs;
use crate::text::ByteString;

pub(super) fn encode(input: &[u8]) -> Result<()> {
    let (words, records) = input.split_at(input.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let (mut spec, rule, options) = settings(&String::from_utf8_lossy(words))?;
    let path = super::dir().join("input");
    fs::write(&path, records).unwrap();

    let (mut input_format, mut inputs, counters) =
        (InputFormat::new(&spec, rule, options), [Input::File(path)], Counters::default());
    // The decompressors are not ours.
    input_format.keeps_compressed = true;
    learn_from_inputs(&mut spec, &mut input_format, &mut inputs, false)?;
    let (mut chunks, mut chunk) = (Chunks::of_inputs(&input_format, &inputs, &counters), Buffer::default());
    while chunks.next(&mut chunk, 100)? {
        let rendered = encode_and_render(&spec, &chunk)?;
        // A table or a preset loses its empty rows.
        assert!(spec.has_format() || rendered[..] == chunk[..], "records came out changed");
    }
    Ok(())
}

fn encode_and_render(spec: &Spec, chunk: &Buffer) -> Result<Buffer> {
    let layout = Layout::of(spec);
    let (mut encoder, mut batch) = (Encoder::new(spec, layout)?, Batch::new(4 << 10));
    let (mut rendered, mut done) = (Buffer::default(), 0);
    while done < chunk.len() {
        batch.clear();
        done += encoder.encode(chunk.padded().skip(done), Position::default(), &mut batch)?;
        batch.indices().for_each(|place| layout.render(batch.entry(place), &mut rendered));
    }
    Ok(rendered)
}

fn settings(line: &str) -> Result<(Spec, HeaderRule, RowOptions)> {
    let (mut spec, mut rule, mut words) = (Spec::plain(), HeaderRule::default(), line.split_whitespace());
    let table = |format| Some(Table::new(format));
    let mut options = RowOptions::default();
    match words.next() {
        Some("csv") => spec.table = table(Format::Csv),
        Some("tsv") => spec.table = table(Format::Tsv),
        Some("jsonl") => spec.table = table(Format::Jsonl),
        Some("nul") => spec.framing = Framing::Nul,
        Some(word) if let Some(preset) = Preset::ALL.into_iter().find(|preset| preset.rules().name == word) => {
            let rules = preset.rules();
            (spec.preset, options.preset) = (Some(preset), Some(preset));
            (spec.framing, spec.separator) = (rules.framing, Some(rules.separator));
            let ranking = |order| (order == Order::Listed).then(Ranking::of_unread_header);
            spec.keys.extend(
                rules.keys.iter().map(|&(field, order)| Key { ranking: ranking(order), ..Key::field(field, order) }),
            );
        }
        _ => {}
    }
    let key = |text: &str| parse_key(text, "");
    for (flag, value) in words.filter_map(|word| word.split_at_checked(1)) {
        match (flag, &mut spec.table) {
            ("k", None) => spec.keys.push(key(value)?),
            ("b", Some(table)) => {
                spec.keys.push(parse_named_key(value, "", |name| Ok(table.field(Column::named(name))))?)
            }
            ("d", _) => spec.notation.get_or_insert_default().date_format = Some(value.to_owned()),
            ("t", None | Some(Table { format: Format::Csv | Format::Tsv, .. })) => {
                spec.separator = value.bytes().next()
            }
            ("h", _) => rule.lines = value.parse().ok(),
            ("p", _) => rule.prefixes.push(ByteString::new(value)),
            ("c", _) if !value.is_empty() => options.comment = Some(ByteString::new(value)),
            ("e", Some(Table { format: Format::Csv | Format::Tsv, .. })) => options.escape = value.bytes().next(),
            ("s", _) if !spec.keys.is_empty() => spec.ties = Ties::InputOrder,
            ("r", _) => spec.ties = Ties::ReversedRecord,
            _ => {}
        }
    }
    if spec.table.is_some() && spec.keys.is_empty() {
        return Err(Error::failed("a table needs a key"));
    }
    spec.validate().map(|()| (spec, rule, options))
}
