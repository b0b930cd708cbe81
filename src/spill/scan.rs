//! Finds the blocks of a data file that has no index, and resynchronises after damage.
//!
//! A record may contain any bytes, even a whole valid block. So the scan follows the lengths from header to header, and
//! searches for a mark only where that fails. It accepts a mark that it finds only if the following headers confirm it.

use super::block::{END_LEN, END_MARK};
use super::format::{BLOCK_SIZE, has_valid_crc};
use super::{BlockHeader, Totals, header};
use crate::error::Result;
use crate::files::Region;

/// The bytes with which a spill's header, a block's header and an end mark all start.
const MARK_START: &[u8] = b"MRK";
const SEARCH_WINDOW: usize = 64 << 10;

/// A part of a data file after its header. Offsets count from the start of that header.
pub(crate) enum ScanItem {
    /// A block's offset and header. Its body has not been checked.
    Block(u64, BlockHeader),
    /// Bytes with no valid block header, which may have held any number of blocks.
    Unreadable { offset: u64, len: u64 },
    /// The end of the spill, with the totals that it should have if they are known, and what is wrong there.
    End { offset: u64, totals: Option<Totals>, fault: Option<String> },
}

enum Mark {
    Block(BlockHeader),
    End(Totals),
    NextSpill,
    Eof,
    Unknown,
}

pub(super) struct Scan {
    data: Region,
    /// Where the next item starts. After the end, this is where the next spill starts.
    pub offset: u64,
    /// The totals of the blocks whose headers were valid.
    seen: Totals,
    /// Whether a spill that is cut short may have another after it.
    is_stream: bool,
    has_ended: bool,
}

impl Scan {
    /// `header_len` is unknown if the header is damaged.
    pub(super) fn new(data: Region, header_len: Option<u64>, is_stream: bool) -> Result<Self> {
        let mut scan = Self { data, offset: 0, seen: Totals::default(), is_stream, has_ended: false };
        scan.offset = header_len.map_or_else(|| scan.search(1), Ok)?;
        Ok(scan)
    }

    pub(super) fn next_item(&mut self) -> Result<Option<ScanItem>> {
        if self.has_ended {
            return Ok(None);
        }
        let offset = self.offset;
        let (len, totals, fault) = match self.mark_at(offset)? {
            Mark::Block(header) => {
                self.seen.add(header.totals());
                self.offset = self.after_block(offset, &header)?;
                return Ok(Some(ScanItem::Block(offset, header)));
            }
            Mark::End(totals) => (END_LEN, Some(totals), None),
            Mark::Eof | Mark::NextSpill => (0, None, Some("the spill is cut short")),
            Mark::Unknown if self.is_damaged_end(offset)? => {
                (END_LEN, Some(self.seen), Some("the end mark is damaged"))
            }
            Mark::Unknown => {
                self.offset = self.after_damaged_header(offset)?;
                return Ok(Some(ScanItem::Unreadable { offset, len: self.offset - offset }));
            }
        };
        (self.offset, self.has_ended) = (self.data.len().min(offset + len as u64), true);
        Ok(Some(ScanItem::End { offset, totals, fault: fault.map(str::to_owned) }))
    }

    fn mark_at(&self, offset: u64) -> Result<Mark> {
        let bytes = self.data.read_at(offset, BlockHeader::LONGEST)?;
        Ok(if bytes.is_empty() {
            Mark::Eof
        } else if bytes.starts_with(header::MAGIC) && bytes.get(..header::FIXED_LEN).is_some_and(has_valid_crc) {
            Mark::NextSpill
        } else {
            let block = BlockHeader::decode(&bytes).map(Mark::Block);
            block.or_else(|| Totals::from_end_mark(&bytes).map(Mark::End)).unwrap_or(Mark::Unknown)
        })
    }

    fn is_valid_mark(&self, offset: u64) -> Result<bool> {
        Ok(!matches!(self.mark_at(offset)?, Mark::Unknown | Mark::Eof))
    }

    fn is_damaged_end(&self, offset: u64) -> Result<bool> {
        let bytes = self.data.read_at(offset, END_LEN)?;
        let is_last = matches!(self.mark_at(offset + END_LEN as u64)?, Mark::Eof | Mark::NextSpill);
        Ok((is_last && bytes.starts_with(END_MARK)) || bytes.ends_with(&self.seen.end_mark()[END_MARK.len()..]))
    }

    fn after_block(&self, offset: u64, header: &BlockHeader) -> Result<u64> {
        let (body_start, end) = (offset + header.encoded_len() as u64, offset + header.block_len());
        if self.is_valid_mark(end)? || self.has_intact_body(offset, header)? {
            return Ok(end);
        }
        // Bytes may have been lost from the body, and then the next block starts early.
        self.search(body_start)
    }

    fn after_damaged_header(&self, offset: u64) -> Result<u64> {
        match BlockHeader::likely_block_len(&self.data.read_at(offset, BlockHeader::LONGEST)?) {
            Some(len) if self.is_valid_mark(offset + len)? => Ok(offset + len),
            _ => self.search(offset + 1),
        }
    }

    fn has_intact_body(&self, offset: u64, header: &BlockHeader) -> Result<bool> {
        let body = offset + header.encoded_len() as u64..offset + header.block_len();
        Ok(body.end <= self.data.len() && self.data.crc32(body)? == header.body_crc)
    }

    /// Finds the first genuine mark at or after `from`, or else the end of the file.
    fn search(&self, mut from: u64) -> Result<u64> {
        while from < self.data.len() {
            let (start, window) = (from, self.data.read_at(from, SEARCH_WINDOW + MARK_START.len() - 1)?);
            for found in memchr::memmem::find_iter(&window, MARK_START).map(|at| start + at as u64) {
                if found >= from {
                    let (is_genuine, chain_end) = self.follow(found)?;
                    if is_genuine {
                        return Ok(found);
                    }
                    from = chain_end.max(found + 1);
                }
            }
            from = from.max(start + SEARCH_WINDOW as u64);
        }
        Ok(self.data.len())
    }

    /// Follows the chain of headers from `start`, and returns whether it is genuine and how far it is known to reach.
    /// It is genuine if it leads to the file's end mark, or is too long to be the contents of a record in one block.
    fn follow(&self, start: u64) -> Result<(bool, u64)> {
        let (mut last, mut offset, mut blocks) = (start, start, self.seen.blocks);
        loop {
            match self.mark_at(offset)? {
                Mark::Block(_) if offset - start >= BLOCK_SIZE as u64 => return Ok((true, offset)),
                Mark::Block(header) => (last, offset, blocks) = (offset, offset + header.block_len(), blocks + 1),
                Mark::End(totals) => {
                    let is_last = matches!(self.mark_at(offset + END_LEN as u64)?, Mark::Eof | Mark::NextSpill);
                    return Ok((is_last && totals.blocks >= blocks, offset + 1));
                }
                Mark::NextSpill => return Ok((self.is_stream, offset)),
                Mark::Eof | Mark::Unknown => {
                    let is_long = last > start && offset - start >= BLOCK_SIZE as u64;
                    return Ok((is_long || self.is_whole_stage_block(start)?, last + 1));
                }
            }
        }
    }

    /// Whether the block at `offset` is intact and of full size, so that it cannot be inside another block of that
    /// size.
    fn is_whole_stage_block(&self, offset: u64) -> Result<bool> {
        let Mark::Block(header) = self.mark_at(offset)? else { return Ok(false) };
        Ok(header.body_len as usize >= BLOCK_SIZE && self.has_intact_body(offset, &header)?)
    }
}
