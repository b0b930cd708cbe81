//! Looks at the first records of an input before the work starts, and leaves them to be read again.

use std::sync::Arc;

use super::filter::RowFilter;
use super::raw::Peeking;
use super::{Chunks, Input, InputFormat, Source};
use crate::counters::Counters;
use crate::error::Result;
use crate::memory::{Buffer, Padded};
use crate::threads::lock;

/// This much of a stream is held in memory, and this much of a file is sent from another host.
const MOST_HELD: usize = 1 << 20;

impl InputFormat {
    /// Gives chunks of records from the start of the input's file to `take`, until that returns false. Returns whether
    /// it got to the end. Bad input only ends this early, and is reported when it is read again.
    pub(crate) fn first_records(&self, input: &mut Input, mut take: impl FnMut(Padded) -> bool) -> Result<bool> {
        let counters = Counters::default();
        let (held, is_whole) = if input.is_stream() { self.hold_start(input)? } else { (Vec::new(), true) };
        let source = match input.is_stream() {
            true => Ok(Source {
                filter: RowFilter::new(self, true, &counters).map(Arc::new),
                ..Source::plain("", &held[..])
            }),
            false => self.open(&Input::File(input.path().to_owned()), &counters),
        };
        let Ok(source) = source else { return Ok(false) };
        let (mut chunks, mut chunk) = (Chunks::of_source(self.framing, source), Buffer::default());
        loop {
            match chunks.next(&mut chunk, 64 << 10) {
                Ok(true) if take(chunk.padded()) => {}
                Ok(false) => return Ok(is_whole),
                _ => return Ok(false),
            }
        }
    }

    /// The first records of a file, for another host to look at.
    pub(crate) fn first_records_to_send(&self, input: &mut Input) -> Result<Vec<u8>> {
        let mut records = Vec::new();
        self.first_records(input, |chunk| {
            records.extend(chunk.bytes());
            records.len() < MOST_HELD
        })?;
        Ok(records)
    }

    /// Reads ahead in a stream. Returns a copy of its first records, and whether they are all.
    fn hold_start(&self, input: &mut Input) -> Result<(Vec<u8>, bool)> {
        if !matches!(input, Input::Opened(..)) {
            self.header_of(input)?.iter().try_for_each(|header| self.check(header, false))?;
        }
        let Input::Opened(_, opened) = input else { return Ok(Default::default()) };
        let mut opened = lock(opened);
        let Some(source) = opened.as_mut() else { return Ok(Default::default()) };
        let mut reader = Peeking::new(std::mem::replace(&mut source.reader, Box::new(std::io::empty())));
        let start = reader.peek(MOST_HELD).map_err(|error| source.failure(error))?;
        let is_whole = start.len() < MOST_HELD;
        let len = if is_whole {
            start.len()
        } else {
            self.scanner_for(self.framing).last_end(&start[..MOST_HELD]).unwrap_or(0)
        };
        let held = start[..len].to_vec();
        (source.memory, source.reader) = (source.memory + start.len(), Box::new(reader));
        Ok((held, is_whole))
    }
}
