//! The header of a preset: the contigs that it lists, what several inputs make together, and the order that it states.

use std::collections::HashMap;

use super::Header;
use crate::error::{Error, Result, excerpt};
use crate::spec::{Definition, Order, Preset, PresetRules, Ranking, Spec};
use crate::text::{ByteString, nonempty_lines, without_bom};

/// A line of a header that defines something.
struct Defined<'a> {
    rules: &'static PresetRules,
    definition: &'static Definition,
    line: &'a [u8],
}

impl<'a> Defined<'a> {
    fn all_in(preset: Preset, header: &'a [u8]) -> impl Iterator<Item = Self> {
        let rules = preset.rules();
        nonempty_lines(header).filter_map(move |line| {
            let definition =
                rules.definitions.iter().find(|definition| line.starts_with(definition.prefix.as_bytes()))?;
            Some(Self { rules, definition, line })
        })
    }

    fn by_name(preset: Preset, header: &'a [u8]) -> HashMap<(&'static str, &'a [u8]), Self> {
        Self::all_in(preset, header).map(|defined| (defined.name(), defined)).collect()
    }

    fn tag(&self, start: &str) -> Option<&'a [u8]> {
        if start.is_empty() {
            return Some(self.line);
        }
        let unquoted = self.line.split(|&byte| byte == b'"').step_by(2);
        let mut tags = unquoted.flat_map(|text| text.split(|byte| self.rules.tag_separators.contains(byte)));
        tags.find_map(|tag| tag.trim_ascii().strip_prefix(start.as_bytes()))
    }

    /// The kind of thing that is defined, and its name.
    fn name(&self) -> (&'static str, &'a [u8]) {
        (self.definition.prefix, self.tag(self.definition.name_tag).unwrap_or(self.line))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.definition.essential_tags.iter().all(|tag| self.tag(tag).zip(other.tag(tag)).is_none_or(|(a, b)| a == b))
    }
}

pub(super) fn contigs(preset: Preset, header: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_contig = |defined: &Defined| defined.definition.prefix == defined.rules.definitions[0].prefix;
    Defined::all_in(preset, header).filter(is_contig).map(|defined| defined.name().1)
}

/// Ranks `values`, and after them the contig of unplaced records.
pub(super) fn ranking_of<'a>(
    file: ByteString,
    values: impl Iterator<Item = &'a [u8]>,
    preset: Option<Preset>,
) -> Ranking {
    Ranking::of(file, values.chain(preset.and_then(|preset| preset.rules().unplaced).map(str::as_bytes)))
}

/// Gives the order of the header's contigs to the keys that follow it.
pub(super) fn rank_keys(preset: Preset, header: &[u8], spec: &mut Spec) {
    for key in spec.keys.iter_mut().filter(|key| key.follows_header()) {
        let mut ranking = ranking_of(ByteString::default(), contigs(preset, header), Some(preset));
        ranking.admits_unlisted = preset.rules().admits_unlisted;
        key.ranking = Some(ranking);
    }
}

/// Adds to the `first` header what the records under the `other` one depend on. Its remaining lines are not kept.
pub(super) fn merge(preset: Preset, first: &mut Header, other: &Header) -> Result<()> {
    let text = first.text.bytes();
    let (known, mut added) = (Defined::by_name(preset, text), Vec::new());
    let line_end: &[u8] = if text.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
    for defined in Defined::all_in(preset, other.text.bytes()) {
        match known.get(&defined.name()) {
            None => added.extend([defined.line, line_end]),
            Some(earlier) if earlier.agrees_with(&defined) => {}
            Some(earlier) => {
                let (name, [line, earlier]) = (&other.input, [&defined, earlier].map(|defined| excerpt(defined.line)));
                let cause = format!("the header of {name} has '{line}', but an earlier input has '{earlier}'");
                return Err(Error::bad_input(cause + "; sort these files separately, or make the lines agree"));
            }
        }
    }
    if !added.is_empty() {
        let last = known.values().find(|defined| defined.definition.is_last);
        let (above, below) =
            text.split_at(last.and_then(|last| text.subslice_range(last.line)).map_or(text.len(), |line| line.start));
        first.text = ByteString::from_bytes([above, &added.concat(), below].concat());
    }
    Ok(())
}

/// Whether either header can stand above the records of the other.
pub(crate) fn are_interchangeable(preset: Preset, a: &[u8], b: &[u8]) -> bool {
    let [a, b] = [a, b].map(|header| Defined::by_name(preset, header));
    a.len() == b.len() && a.iter().all(|(name, one)| b.get(name).is_some_and(|other| one.agrees_with(other)))
}

/// Whether the spec sorts records by position, with the contigs in the order of the header.
pub(super) fn sorts_by_position(preset: Preset, header: &[u8], spec: &Spec) -> bool {
    let ranking =
        spec.keys.first().filter(|key| key.order == Order::Listed && !key.reverse).and_then(|key| key.ranking.as_ref());
    let unplaced = preset.rules().unplaced.map(str::as_bytes);
    let follows_header =
        |ranking: &Ranking| contigs(preset, header).chain(unplaced).filter_map(|name| ranking.rank(name)).is_sorted();
    spec.has_coordinate_keys() && ranking.is_some_and(follows_header)
}

/// The header with a line that says whether the records are sorted, if the format has such a line.
pub(crate) fn stating_order(preset: Preset, header: &ByteString, is_sorted: bool) -> ByteString {
    let (Some(order_line), text @ [_, ..]) = (&preset.rules().order_line, without_bom(header.bytes())) else {
        return header.clone();
    };
    let start = &order_line.default.as_bytes()[..order_line.default.find('\t').map_or(0, |tab| tab + 1)];
    let old = nonempty_lines(text).find(|line| line.starts_with(start));
    let is_kept = |tag: &&[u8]| !order_line.stale_tags.iter().any(|stale| tag.starts_with(stale.as_bytes()));
    let mut tags: Vec<_> =
        old.unwrap_or(order_line.default.as_bytes()).split(|&byte| byte == b'\t').filter(is_kept).collect();
    tags.push(if is_sorted { order_line.sorted_tag } else { order_line.unsorted_tag }.as_bytes());
    let (above, below) = match old.and_then(|old| text.subslice_range(old)) {
        Some(old) => (&text[..old.start], text[old.end..].to_vec()),
        None => (&[][..], [b"\n", text].concat()),
    };
    ByteString::from_bytes([above, &tags.join(&b'\t'), &below].concat())
}
