//! Reads a data file from front to back, checking every checksum. It needs no index and never seeks.

use std::fmt::Display;
use std::io::Read;
use std::sync::Arc;

use byteorder::{ByteOrder, LE};

use super::block::{BlockHeader, END_LEN, END_MARK, SpillCodec, Totals};
use super::format::{VERSION, damage, has_valid_crc};
use super::header::{self, Description, SpillHeader};
use crate::error::{Context, Error, Remedy, Result, bail, excerpt};
use crate::memory::{Buffer, Padded};
use crate::stream::ByteSink;

/// Each read asks for this many extra bytes, so that reading a block's body usually brings the next block's header too.
const READ_AHEAD: usize = 256;

/// What follows the header of a data file.
pub(crate) enum SpillItem {
    Block(BlockHeader),
    End(Totals),
    /// The input ended between two items.
    Eof,
}

pub(crate) struct SpillReader<R> {
    name: Arc<str>,
    source: R,
    /// The current item, then a few bytes of the next.
    window: Buffer,
    item_len: usize,
    /// Where the current item starts.
    pub(super) offset: u64,
    /// Where the current block's entries start in `window`, unless they are in `decompressed`.
    stored_at: Option<usize>,
    decompressed: Buffer,
}

impl<R: Read> SpillReader<R> {
    /// `offset` is the position of `source` in its file, and is used in messages.
    pub(crate) fn new(name: Arc<str>, source: R, offset: u64) -> Self {
        let (window, decompressed) = Default::default();
        Self { name, source, window, item_len: 0, offset, stored_at: None, decompressed }
    }

    /// The current item as it is stored.
    pub(crate) fn item_bytes(&self) -> &[u8] {
        &self.window[..self.item_len]
    }

    pub(crate) fn damage(&self, what: impl Display) -> Error {
        damage(&self.name, self.offset, what)
    }

    /// Calls `take` for each spill in a stream, after its header. `take` must read up to and including the end mark.
    pub(crate) fn each_spill(mut self, mut take: impl FnMut(&Description, &mut Self) -> Result<()>) -> Result<()> {
        loop {
            take(&self.header()?.description, &mut self)?;
            if !self.has_more()? {
                return Ok(());
            }
        }
    }

    /// Whether any bytes follow the current item.
    pub(super) fn has_more(&mut self) -> Result<bool> {
        self.try_fill(self.item_len + 1)
    }

    /// Copies the blocks up to the end mark, and checks them against its totals.
    pub(crate) fn copy_blocks(&mut self, sink: &mut dyn ByteSink) -> Result<()> {
        match self.sum_blocks(Some(sink))? {
            (seen, Some(expected)) if seen == expected => Ok(()),
            (_, Some(_)) => Err(self.damage("the blocks do not add up to the end mark's totals")),
            (_, None) => Err(self.damage("the spill is cut short")),
        }
    }

    /// Reads blocks until they end, and passes each to `sink`. Returns their totals, and those of the end mark if one
    /// follows them.
    pub(super) fn sum_blocks(&mut self, mut sink: Option<&mut dyn ByteSink>) -> Result<(Totals, Option<Totals>)> {
        let mut seen = Totals::default();
        loop {
            match self.next_item()? {
                SpillItem::Block(header) => seen.add(header.totals()),
                SpillItem::End(totals) => return Ok((seen, Some(totals))),
                SpillItem::Eof => return Ok((seen, None)),
            }
            sink.as_mut().map_or(Ok(()), |sink| sink.write(self.item_bytes()))?;
        }
    }

    pub(crate) fn header(&mut self) -> Result<SpillHeader> {
        self.drop_item();
        let is_whole = self.try_fill(header::FIXED_LEN)?;
        if !self.window.starts_with(header::MAGIC) {
            let what = if self.window.is_empty() { "nothing is there" } else { "this is not the start of a spill" };
            return Err(self.damage(what).with_remedy(Remedy::GiveStageOutput));
        }
        if !is_whole || !has_valid_crc(&self.window[..header::FIXED_LEN]) {
            return Err(self.damage("the header is damaged"));
        }
        let version = LE::read_u32(&self.window[header::MAGIC.len()..]);
        let json_len = LE::read_u32(&self.window[header::JSON_LEN_AT..]) as usize;
        if !(1..=VERSION).contains(&version) {
            bail!("{}: the spill has format version {version}, which this mrkit cannot read; upgrade it", self.name);
        }
        let len = header::FIXED_LEN + json_len + 4;
        if json_len > header::LONGEST_DESCRIPTION
            || !self.try_fill(len)?
            || !has_valid_crc(&self.window[header::FIXED_LEN..len])
        {
            return Err(self.damage("the header is damaged"));
        }
        let description = Description::parse(&self.window[header::FIXED_LEN..len - 4])
            .map_err(|why| self.damage(format!("the header is invalid ({})", excerpt(why.as_bytes()))))?;
        self.item_len = len;
        Ok(SpillHeader { identity: LE::read_u64(&self.window[header::IDENTITY_AT..]), description, len: len as u64 })
    }

    pub(crate) fn next_item(&mut self) -> Result<SpillItem> {
        self.drop_item();
        if !self.try_fill(1)? {
            return Ok(SpillItem::Eof);
        }
        self.fill(BlockHeader::FIXED_LEN)?;
        if self.window.starts_with(END_MARK) {
            self.fill(END_LEN)?;
            let totals = Totals::from_end_mark(&self.window).ok_or_else(|| self.damage("the end mark is damaged"))?;
            self.item_len = END_LEN;
            return Ok(SpillItem::End(totals));
        }
        self.fill(BlockHeader::claimed_len(&self.window))?;
        let header = BlockHeader::decode(&self.window).ok_or_else(|| self.damage("the block's header is damaged"))?;
        let len = header.block_len() as usize;
        self.fill(len)?;
        self.item_len = len;
        if crc32fast::hash(&self.window[header.encoded_len()..len]) != header.body_crc {
            return Err(self.damage(format!("a block of partition {} fails its checksum", header.partition)));
        }
        Ok(SpillItem::Block(header))
    }

    /// Prepares the current block for [`Self::entries`].
    pub(super) fn decompress(&mut self, header: &BlockHeader) -> Result<()> {
        self.stored_at = (header.codec == SpillCodec::Stored).then_some(header.encoded_len());
        if header.codec == SpillCodec::Lz4 {
            self.decompressed.clear();
            self.decompressed.resize(header.raw_len as usize);
            let body = &self.window[header.encoded_len()..self.item_len];
            if lz4_flex::block::decompress_into(body, &mut self.decompressed).ok() != Some(header.raw_len as usize) {
                return Err(self.damage("the block does not decompress"));
            }
        }
        Ok(())
    }

    pub(super) fn entries(&self) -> Padded<'_> {
        self.stored_at.map_or(self.decompressed.padded(), |start| self.window.padded().slice(start..self.item_len))
    }

    fn drop_item(&mut self) {
        self.window.drop_front(self.item_len);
        self.offset += self.item_len as u64;
        (self.item_len, self.stored_at) = (0, None);
        self.decompressed.clear();
    }

    fn fill(&mut self, len: usize) -> Result<()> {
        if self.try_fill(len)? { Ok(()) } else { Err(self.damage("the spill is cut short")) }
    }

    /// Reads until the window has `len` bytes, and returns false if the input ends first. The window grows only as
    /// bytes arrive, so a false length costs no memory.
    fn try_fill(&mut self, len: usize) -> Result<bool> {
        while self.window.len() < len {
            let most = (len - self.window.len() + READ_AHEAD).min(self.window.len().max(1 << 20));
            if self.window.read_from(&mut self.source, most).context(|| format!("cannot read {}", self.name))? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
