//! Segments on their way between the hosts of a job, and where they land.
//!
//! They travel as blocks and end marks, without headers, since the job knows its own settings. A partition's segments
//! are appended to one file, each followed by its index rows. `mr-fetch` gets the same stream with headers.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::header::SpillHeader;
use super::{BlockHeader, Description, Segment, Spill, SpillReader, Totals};
use crate::error::{Context, Result, shown};
use crate::files::Region;
use crate::stream::{ByteSink, Checksum, Summing};

/// The bytes that carry one partition of some spills, which can be read from any offset.
pub(crate) struct Export(Vec<ExportPiece>);

enum ExportPiece {
    Bytes(Vec<u8>),
    Blocks(Region),
    /// A header and its length. It may be megabytes long, so it is encoded only while it is read.
    Header(Box<Description>, u64),
}

impl Export {
    /// With headers this is a stream of whole spills, as `mr-fetch -o -` would write. Without, it is for [`unpack`].
    pub(crate) fn new(spills: &[Spill], partition: u32, has_headers: bool) -> Result<Self> {
        let mut pieces = Vec::new();
        for spill in spills {
            if has_headers {
                let description = Description { only_partition: Some(partition), ..spill.description.clone() };
                let len = SpillHeader::write(0, &description, &mut Summing { sink: None, sum: Checksum::default() })?;
                pieces.push(ExportPiece::Header(description.into(), len));
            }
            let segment = spill.segment(Some(partition))?;
            pieces.extend([ExportPiece::Blocks(segment.data), ExportPiece::Bytes(segment.totals.end_mark())]);
        }
        Ok(Self(pieces))
    }

    /// Returns fewer than `len` bytes only at the end.
    pub(crate) fn read(&self, mut offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for piece in &self.0 {
            let wanted = len - bytes.len();
            let piece_len = match piece {
                ExportPiece::Bytes(piece) => {
                    bytes.extend(piece.iter().skip(offset as usize).take(wanted));
                    piece.len() as u64
                }
                ExportPiece::Header(description, header_len) => {
                    let mut header = Vec::new();
                    if offset < *header_len && wanted > 0 {
                        SpillHeader::write(0, description, &mut header)?;
                    }
                    bytes.extend(header.iter().skip(offset as usize).take(wanted));
                    *header_len
                }
                ExportPiece::Blocks(region) => {
                    let (mut slice, start) = (region.slice(offset..offset.saturating_add(wanted as u64)), bytes.len());
                    bytes.resize(start + slice.len() as usize, 0);
                    slice.read_exact(&mut bytes[start..]).context(|| "cannot read a spill")?;
                    region.len()
                }
            };
            offset = offset.saturating_sub(piece_len);
        }
        Ok(bytes)
    }
}

/// Where one segment is in a file of many.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackedSegment {
    data: Range<u64>,
    rows: Range<u64>,
    totals: Totals,
}

impl PackedSegment {
    pub(crate) fn open(&self, path: &Path, file: &Region) -> Segment {
        let (Self { data, rows, totals }, name) = (self.clone(), shown(path).to_string().into());
        let (offset, rows_offset) = (data.start, rows.start);
        Segment { name, offset, data: file.slice(data), totals, rows_offset, rows: file.slice(rows) }
    }
}

/// Takes one segment a block at a time, and collects its index rows.
struct Packer<'a> {
    file: &'a mut dyn ByteSink,
    offset: u64,
    rows: Vec<u8>,
    totals: Totals,
}

impl ByteSink for Packer<'_> {
    fn write(&mut self, block: &[u8]) -> Result<()> {
        let header = BlockHeader::decode(block).expect("the reader has checked the block");
        self.rows.extend(self.offset.to_le_bytes().iter().chain(&block[..header.encoded_len()]));
        self.totals.add(header.totals());
        self.offset += header.block_len();
        self.file.write(block)
    }
}

/// Checks the segments in `stream` as `mr-fetch` does, and appends them to `file`, which has `start` bytes.
pub(crate) fn unpack(
    name: &str,
    stream: impl Read,
    file: &mut dyn ByteSink,
    mut start: u64,
) -> Result<Vec<PackedSegment>> {
    let (mut reader, mut segments) = (SpillReader::new(name.into(), stream, 0), Vec::new());
    while segments.is_empty() || reader.has_more()? {
        let mut packer = Packer { file, offset: start, rows: Vec::new(), totals: Totals::default() };
        reader.copy_blocks(&mut packer)?;
        let Packer { offset, rows, totals, .. } = packer;
        file.write(&rows)?;
        segments.push(PackedSegment { data: start..offset, rows: offset..offset + rows.len() as u64, totals });
        start = offset + rows.len() as u64;
    }
    Ok(segments)
}

#[cfg(test)]
mod tests {
    /// Tests of the shuffle tell segments apart by their offsets.
    impl super::PackedSegment {
        pub(crate) fn at(offset: u64) -> Self {
            Self { data: offset..offset, rows: offset..offset, totals: Default::default() }
        }

        pub(crate) fn offset(&self) -> u64 {
            self.data.start
        }
    }
}
