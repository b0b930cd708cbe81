//! A spill opened in whatever state it is in, for verifying and salvaging.

use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byteorder::{ByteOrder, LE};

use super::block::END_LEN;
use super::format::{cause_of_damage, has_valid_crc};
use super::index::{IndexFault, IndexFile, partition_rows};
use super::scan::{Scan, ScanItem};
use super::set::open_stream;
use super::{BlockHeader, Description, IndexRows, SpillReader, Totals, dir, header};
use crate::error::{Result, shown};
use crate::files::{ReadableSink, Region, Scratch, SharedFile};
use crate::stream::copy_bytes;

pub(crate) struct DamagedSpill {
    pub name: Arc<str>,
    /// The path of the data file, unless the spill came as a stream.
    pub path: Option<PathBuf>,
    /// This is `None` if the header is too damaged to read.
    pub description: Option<Description>,
    /// Damage to the header or the index.
    pub file_damage: Vec<FileDamage>,
    data: Region,
    header_len: Option<u64>,
    index: Option<IndexFile>,
}

/// What is wrong with a file, and where, unless it is the file as a whole.
#[derive(Clone, serde::Serialize)]
pub(crate) struct FileDamage {
    pub file: String,
    pub offset: Option<u64>,
    pub cause: String,
}

impl DamagedSpill {
    /// Opens the spills that `argument` names: one spill, a directory of them, or a stream. An inner error stands for a
    /// spill of which nothing can be read.
    pub(crate) fn open_all(argument: &Path, scratch: &Scratch) -> Result<Vec<Result<Self, FileDamage>>> {
        if let Some((name, stream)) = open_stream(argument)? {
            let mut copy = scratch.writer();
            copy_bytes(stream, &name, &mut copy)?;
            return Self::split(&name, copy.contents()?, true);
        }
        let mut all = Vec::new();
        for path in dir::expected_files(argument)? {
            if argument.is_dir() && !path.exists() {
                let cause = "it is missing from its folder".to_owned();
                all.push(Err(FileDamage { file: shown(&path).to_string(), offset: None, cause }));
            } else {
                all.extend(Self::open(&path)?);
            }
        }
        Ok(all)
    }

    /// Opens one data file. If it has no valid index, it may be a saved stream of several spills.
    fn open(path: &Path) -> Result<Vec<Result<Self, FileDamage>>> {
        let (name, data) = (shown(path).to_string(), SharedFile::open(path)?);
        let index_path = dir::file_pair(path).1;
        let identity = data.read_at(header::IDENTITY_AT as u64, 8)?.try_into().map_or(0, u64::from_le_bytes);
        let index = match index_path.exists() {
            true => IndexFile::check(SharedFile::open(&index_path)?, identity)?,
            false => Err(IndexFault::Missing),
        };
        let mut spills = match index {
            Ok(index) => vec![Ok(Self { index: Some(index), ..Self::new(name, data)? })],
            Err(fault) => {
                let mut spills = Self::split(&name, data, false)?;
                // If the header is damaged, the identity may be what is wrong, so the index is not blamed.
                if let Ok(first) = &mut spills[0]
                    && (first.file_damage.is_empty() || fault != IndexFault::Foreign)
                {
                    let (file, cause) = (shown(&index_path).to_string(), format!("the index {}", fault.describe()));
                    first.file_damage.push(FileDamage { file, offset: None, cause });
                }
                spills
            }
        };
        spills.iter_mut().flatten().for_each(|spill| spill.path = Some(path.into()));
        Ok(spills)
    }

    /// Splits a stream into its spills, of which there is at least one. Later spills get their number in their name.
    fn split(name: &str, mut rest: Region, is_stream: bool) -> Result<Vec<Result<Self, FileDamage>>> {
        let mut spills = Vec::new();
        while spills.is_empty() || !rest.is_empty() {
            let name = if spills.is_empty() { name.to_owned() } else { format!("{name} (spill {})", spills.len() + 1) };
            let mut spill = Self::new(name, rest.clone())?;
            let (mut scan, mut has_blocks) = (Scan::new(rest.clone(), spill.header_len, is_stream)?, false);
            while let Some(item) = scan.next_item()? {
                has_blocks |= matches!(item, ScanItem::Block(..));
            }
            spill.data = rest.slice(0..scan.offset);
            rest.skip(scan.offset);
            let is_readable = has_blocks || spill.description.is_some();
            spills.push(if is_readable { Ok(spill) } else { Err(spill.file_damage.remove(0)) });
        }
        Ok(spills)
    }

    fn new(name: String, data: Region) -> Result<Self> {
        let (name, mut file_damage) = (Arc::<str>::from(name), Vec::new());
        let (description, header_len) = match SpillReader::new(name.clone(), data.clone(), 0).header() {
            Ok(header) => (Some(header.description), Some(header.len)),
            Err(error) => {
                let cause = cause_of_damage(error)?;
                file_damage.push(FileDamage { file: name.to_string(), offset: Some(0), cause });
                damaged_header(&data)?
            }
        };
        Ok(Self { name, path: None, description, file_damage, data, header_len, index: None })
    }

    pub(crate) fn size(&self) -> u64 {
        self.data.len()
    }

    pub(crate) fn reader(&self, range: Range<u64>) -> SpillReader<Region> {
        SpillReader::new(self.name.clone(), self.data.slice(range.clone()), range.start)
    }

    /// Lists where the blocks should be, by the index if it is valid and otherwise by a scan. The last item is the end.
    pub(crate) fn listing(&self) -> Result<Box<dyn Iterator<Item = Result<ScanItem>> + Send + '_>> {
        let Some(index) = &self.index else {
            let mut scan = Scan::new(self.data.clone(), self.header_len, false)?;
            return Ok(Box::new(std::iter::from_fn(move || scan.next_item().transpose())));
        };
        let (mut rows, mut totals, mut has_ended) = (self.rows(index), Totals::default(), false);
        let mut next_item = move || match rows.next_row()? {
            Some((offset, header)) => {
                totals.add(header.totals());
                Ok(Some(ScanItem::Block(self.locate(index, offset, &header)?, header)))
            }
            None if has_ended => Ok(None),
            None => {
                has_ended = true;
                let offset = self.size().min(index.data_len.saturating_sub(END_LEN as u64));
                Ok(Some(ScanItem::End { offset, totals: Some(totals), fault: self.fault_at_end(index, totals)? }))
            }
        };
        Ok(Box::new(std::iter::from_fn(move || next_item().transpose())))
    }

    fn rows(&self, index: &IndexFile) -> IndexRows {
        IndexRows::new(self.name.clone(), index.bytes.slice(index.block_rows()), index.block_rows().start)
    }

    /// Finds the block that the index places at `offset`. If bytes were lost or inserted before it, it has moved by as
    /// much as the end of the file has.
    fn locate(&self, index: &IndexFile, offset: u64, header: &BlockHeader) -> Result<u64> {
        let moved = offset.wrapping_add(self.size()).wrapping_sub(index.data_len);
        let is_at = |at| self.data.read_at(at, header.encoded_len()).map(|bytes| bytes == header.encode());
        Ok(if moved != offset && !is_at(offset)? && is_at(moved)? { moved } else { offset })
    }

    /// Checks the file's length, its end mark and the index's partition rows. `totals` is the sum of the block rows.
    fn fault_at_end(&self, index: &IndexFile, totals: Totals) -> Result<Option<String>> {
        if self.size() != index.data_len {
            return Ok(Some(format!("the spill has {} bytes where its index says {}", self.size(), index.data_len)));
        }
        let end_start = self.size().saturating_sub(END_LEN as u64);
        if self.data.read_at(end_start, END_LEN)? != totals.end_mark() {
            return Ok(Some("the end mark is damaged".to_owned()));
        }
        let (mut table, mut agrees, mut next) = (index.partitions(), true, self.header_len);
        partition_rows(self.rows(index), |row| {
            agrees &= next.replace(row.data.end).is_none_or(|next| next == row.data.start);
            agrees &= table.next().transpose()? == Some(row);
            Ok(())
        })?;
        agrees &= table.next().is_none() && next.is_none_or(|next| next == end_start);
        Ok((!agrees).then(|| "the index's partitions are not those of its blocks".to_owned()))
    }
}

/// Recovers the description and the length of a damaged header where possible. Its two parts have separate checksums.
fn damaged_header(data: &Region) -> Result<(Option<Description>, Option<u64>)> {
    let start = header::FIXED_LEN as u64;
    let fixed = data.read_at(0, header::FIXED_LEN)?;
    if fixed.len() == header::FIXED_LEN && has_valid_crc(&fixed) {
        return Ok((None, Some(data.len().min(start + u64::from(LE::read_u32(&fixed[header::JSON_LEN_AT..])) + 4))));
    }
    // The length field cannot be trusted, but parsing the JSON finds where it ends.
    let json = BufReader::new(data.slice(start..start + header::LONGEST_DESCRIPTION as u64));
    let mut values = serde_json::Deserializer::from_reader(json).into_iter::<serde::de::IgnoredAny>();
    let len = if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { 0 };
    let with_crc = data.read_at(start, len + 4)?;
    let description =
        has_valid_crc(&with_crc).then(|| Description::parse(&with_crc[..with_crc.len() - 4]).ok()).flatten();
    let header_len = description.is_some().then_some(start + with_crc.len() as u64);
    Ok((description, header_len))
}
