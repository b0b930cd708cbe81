//! Reads a file that gives the order of a key's values: a list of them, or a file whose header lists contigs.

use std::io::Read;

use super::header_reader::strip_header;
use super::open::UNWATCHED;
use super::raw::Peeking;
use super::{HeaderRule, Input, InputFormat, RowOptions, preset_header};
use crate::error::{Result, bail, shown};
use crate::spec::{Framing, Preset, Ranking, Spec};
use crate::text::{ByteString, without_bom};

/// `preset` is that of the records to be sorted.
pub(crate) fn read_ranking(file: ByteString, preset: Option<Preset>) -> Result<Ranking> {
    let mut source = InputFormat::plain(Framing::Lines).open_text(&Input::File(file.path().into()), &UNWATCHED)?;
    let mut reader = Peeking::new(std::mem::replace(&mut source.reader, Box::new(std::io::empty())));
    let start = without_bom(reader.peek(64).map_err(|error| source.failure(error))?);
    let has_signature =
        |preset: &Preset| preset.rules().signatures.iter().any(|text| start.starts_with(text.as_bytes()));
    let Some(own_preset) = Preset::ALL.into_iter().find(has_signature) else {
        let mut lines = Vec::new();
        reader.take(Ranking::LONGEST_FILE as u64 + 1).read_to_end(&mut lines).map_err(|error| source.failure(error))?;
        if lines.len() > Ranking::LONGEST_FILE {
            bail!("{} is longer than 4 GiB; give a list of just the values", shown(&file));
        }
        return Ok(preset_header::ranking_of(file, Ranking::first_column(&lines), preset));
    };
    source.reader = Box::new(reader);
    let options = RowOptions { preset: Some(own_preset), ..RowOptions::default() };
    let header = strip_header(&mut source, &InputFormat::new(&Spec::plain(), HeaderRule::default(), options))?;
    let mut contigs = preset_header::contigs(own_preset, header.text.bytes()).peekable();
    if contigs.peek().is_none() {
        bail!("the header of {} lists no contigs; give a .fai or genome file instead", shown(&file));
    }
    Ok(preset_header::ranking_of(file, contigs, preset.or(Some(own_preset))))
}
