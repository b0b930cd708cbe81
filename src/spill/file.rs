//! An open spill, and the segments that a merge or a fetch takes from it.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use byteorder::{ByteOrder, LE};

use super::block::{END_LEN, Totals};
use super::index::{self, IndexRows, PartitionRow};
use super::{Description, Item, SpillReader, damage, folder};
use crate::sys::output::Outlet;
use crate::sys::region::{Region, SharedFile};
use crate::sys::{Context, Error, Result, shown};

/// The header, the end mark and the whole index have been checked. The blocks are checked as they are read.
pub struct Spill {
    pub name: Arc<str>,
    /// The data file, unless it came as a stream.
    pub path: Option<PathBuf>,
    pub description: Description,
    data: Region,
    index: Region,
    /// The rows of the partitions.
    table: Region,
    /// All the partitions as one.
    whole: PartitionRow,
}

/// Consecutive blocks of a spill, and their rows in its index.
pub struct Segment {
    pub name: Arc<str>,
    pub data: Region,
    /// Where `data` starts in its file.
    pub offset: u64,
    pub totals: Totals,
    pub(super) rows: Region,
    pub(super) rows_offset: u64,
}

impl Segment {
    pub fn rows(&self) -> IndexRows {
        IndexRows::new(self.name.clone(), self.rows.clone(), self.rows_offset)
    }

    /// Checks every block, and passes it to `outlet` if there is one.
    pub fn copy_blocks(self, mut outlet: Option<&mut dyn Outlet>) -> Result<()> {
        let (expected, mut seen, mut reader) = (self.totals, Totals::default(), self.into_reader());
        while let Item::Block(header) = reader.next_item()? {
            outlet.as_mut().map_or(Ok(()), |outlet| outlet.write(reader.item_bytes()))?;
            seen.add(header.totals());
        }
        if seen == expected { Ok(()) } else { Err(reader.damage("the blocks do not add up to the index's totals")) }
    }

    pub fn into_reader(self) -> SpillReader<Region> {
        SpillReader::new(self.name, self.data, self.offset)
    }
}

impl Spill {
    /// `path` is the data file.
    pub fn open(path: &Path) -> Result<Self> {
        let name: Arc<str> = shown(path).to_string().into();
        let data = SharedFile::open(path)?;
        let index = folder::file_pair(path).1;
        if !index.exists() {
            SpillReader::new(name.clone(), data, 0).header()?;
            let index = shown(&index);
            return Err(Error::Damage(format!(
                "{name}: {index} is missing; rebuild it with mr-merge - -o NAME < {name}"
            )));
        }
        Ok(Self { path: Some(path.into()), ..Self::from_regions(name, data, SharedFile::open(&index)?)? })
    }

    pub(super) fn from_regions(name: Arc<str>, data: Region, index: Region) -> Result<Self> {
        let mut reader = SpillReader::new(name.clone(), data.clone(), 0);
        let header = reader.header()?;
        let header_len = reader.item_bytes().len() as u64;

        let index_name = format!("the index of {name}");
        let unsound =
            |what: &str| Error::Damage(format!("{index_name} {what}; rebuild it with mr-merge - -o NAME < {name}"));
        let footer_start = index.len().saturating_sub(index::FOOTER_LEN);
        if footer_start < index::HEADER_LEN
            || !passes_checksum(&index).context(|| format!("cannot read {index_name}"))?
        {
            return Err(unsound("is damaged or cut short"));
        }
        if read::<{ index::HEADER_LEN as usize }>(&index, 0)?[..] != index::header(header.identity) {
            return Err(unsound("belongs to another spill"));
        }
        let footer: [u8; 16] = read(&index, footer_start)?;
        let (partitions, data_len) = (LE::read_u64(&footer), LE::read_u64(&footer[8..]));
        if data.len() != data_len {
            let what = format!("the spill has {} bytes where its index says {data_len}", data.len());
            return Err(damage(&name, data.len().min(data_len), what));
        }
        let table_start = footer_start.checked_sub(partitions.saturating_mul(PartitionRow::LEN as u64));
        let table_start =
            table_start.filter(|&start| start >= index::HEADER_LEN).ok_or_else(|| unsound("is malformed"))?;

        let end_start = data_len.saturating_sub(END_LEN as u64).max(header_len);
        let Item::End(totals) =
            SpillReader::new(name.clone(), data.slice(end_start..data_len), end_start).next_item()?
        else {
            return Err(damage(&name, end_start, "the end mark is missing"));
        };
        let whole =
            PartitionRow { partition: 0, data: header_len..end_start, rows: index::HEADER_LEN..table_start, totals };
        let table = index.slice(table_start..footer_start);
        Ok(Self { name, path: None, description: header.description, data, index, table, whole })
    }

    pub fn totals(&self) -> Totals {
        self.whole.totals
    }

    /// The sizes of the data file and the index file.
    pub fn file_sizes(&self) -> (u64, u64) {
        (self.data.len(), self.index.len())
    }

    pub fn whole(&self) -> Segment {
        self.segment_of(&self.whole)
    }

    /// The blocks of one partition, or of all. There may be none.
    pub fn segment(&self, partition: Option<u32>) -> Result<Segment> {
        let Some(partition) = partition else { return Ok(self.whole()) };
        let mut candidates = 0..self.table.len() / PartitionRow::LEN as u64;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let row = PartitionRow::decode(&read(&self.table, middle * PartitionRow::LEN as u64)?);
            candidates = match row.partition.cmp(&partition) {
                std::cmp::Ordering::Less => Range { start: middle + 1, ..candidates },
                std::cmp::Ordering::Greater => Range { end: middle, ..candidates },
                std::cmp::Ordering::Equal => return Ok(self.segment_of(&row)),
            };
        }
        Ok(self.segment_of(&PartitionRow::default()))
    }

    /// The partitions that have blocks.
    pub fn partitions(&self) -> impl Iterator<Item = Result<PartitionRow>> {
        let mut table = BufReader::new(self.table.clone());
        (0..self.table.len() / PartitionRow::LEN as u64).map(move |_| {
            let mut row = [0; PartitionRow::LEN];
            table.read_exact(&mut row).context(|| format!("cannot read the index of {}", self.name))?;
            Ok(PartitionRow::decode(&row))
        })
    }

    fn segment_of(&self, row: &PartitionRow) -> Segment {
        Segment {
            name: self.name.clone(),
            data: self.data.slice(row.data.clone()),
            offset: row.data.start,
            totals: row.totals,
            rows: self.index.slice(row.rows.clone()),
            rows_offset: row.rows.start,
        }
    }
}

fn read<const N: usize>(region: &Region, at: u64) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    region.slice(at..at + N as u64).read_exact(&mut bytes).context(|| "cannot read an index")?;
    Ok(bytes)
}

fn passes_checksum(index: &Region) -> std::io::Result<bool> {
    let covered = index.len() - 4;
    let mut reader = BufReader::with_capacity(covered.min(64 << 10) as usize, index.slice(0..covered));
    let mut crc = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let len = bytes.len();
        crc.update(bytes);
        reader.consume(len);
    }
    Ok(crc.finalize().to_le_bytes() == read(index, covered)?)
}
