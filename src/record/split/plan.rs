//! Groups ranges into splits, and writes each split as one line. A plan depends only on the files and the split size.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::cut::{Boundaries, cut, record_end};
use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::record::{Input, InputFormat};
use crate::spec::Framing;
use crate::storage::FileRange;

/// A split's line must fit in one argument, for which Linux allows 128 KiB.
const LONGEST_LINE: usize = 64 << 10;

/// The input of one map: ranges of whole records. A compressed file is never cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Split {
    /// A hash of all the splits of the plan.
    pub plan: u64,
    /// From 1 to `count`.
    pub number: u32,
    pub count: u32,
    /// The framing by which the ranges were cut. Records may end elsewhere under another.
    pub framing: Framing,
    pub ranges: Vec<FileRange>,
}

impl Split {
    pub(crate) fn inputs(&self) -> Vec<Input> {
        self.ranges.iter().cloned().map(Input::Range).collect()
    }
}

/// Plans splits of about `size` stored bytes. There is always at least one.
pub(crate) fn plan(files: &[PathBuf], size: u64, input_format: &InputFormat) -> Result<Vec<Split>> {
    let mut groups: Vec<Vec<FileRange>> = vec![Vec::new()];
    let (mut bytes, mut line_len) = (0, 0);
    for path in files {
        for range in cut_file(path, size, input_format).context(|| format!("cannot read {}", shown(path)))? {
            let (more_bytes, more_line) = (range.len(), range.to_string().len() + 1);
            if bytes > 0 && (bytes + more_bytes > size || line_len + more_line > LONGEST_LINE) {
                groups.push(Vec::new());
                (bytes, line_len) = (0, 0);
            }
            (bytes, line_len) = (bytes + more_bytes, line_len + more_line);
            groups.last_mut().expect("starts with one").push(range);
        }
    }
    numbered(groups, input_format.framing)
}

/// Makes a plan with a split for each group of ranges.
pub(crate) fn numbered(groups: impl IntoIterator<Item = Vec<FileRange>>, framing: Framing) -> Result<Vec<Split>> {
    let unnumbered = |ranges| Split { plan: 0, number: 1, count: 1, framing, ranges };
    let mut splits: Vec<_> = groups.into_iter().map(unnumbered).collect();
    number(splits.iter_mut().collect()).map(|()| splits)
}

/// Makes `splits` one plan, in their order.
pub(crate) fn number(mut splits: Vec<&mut Split>) -> Result<()> {
    let Ok(count) = u32::try_from(splits.len()) else { bail!("there are too many splits; raise the split size") };
    let mut plan = 0;
    for (split, number) in splits.iter_mut().zip(1..) {
        (split.plan, split.number, split.count) = (0, number, count);
        plan = XxHash3_64::oneshot_with_seed(plan, split.to_string().as_bytes());
    }
    splits.iter_mut().for_each(|split| split.plan = plan);
    Ok(())
}

/// The first range has all of the header.
fn cut_file(path: &Path, size: u64, input_format: &InputFormat) -> io::Result<Vec<FileRange>> {
    let (whole, framing) = (FileRange::whole(path)?, input_format.framing);
    let file = whole.open()?;
    let records_start = if whole.len() > size { input_format.records_start(&whole)? } else { None };
    let end_of_record = |start: u64, wanted: u64| {
        let first_record = records_start.unwrap_or(0).max(start);
        let wanted = wanted.max(first_record);
        // Where quotes may hold newlines, the scan has to begin at a known start of a record.
        let at = if framing.can_seek() { wanted } else { first_record };
        record_end(&file, at, wanted, input_format.scanner_for(framing))
    };
    cut(&whole, records_start.map_or(u64::MAX, |_| size), Boundaries::AfterPrevious, end_of_record).collect()
}

fn framing_name(framing: Framing) -> String {
    match framing {
        Framing::Lines => "lines".to_owned(),
        Framing::Nul => "nul".to_owned(),
        Framing::Fastq => "fastq".to_owned(),
        Framing::Csv(separator) => format!("csv{separator:02x}"),
        Framing::Escaped { separator, escape, has_quotes } => {
            format!("{}{separator:02x}{escape:02x}", if has_quotes { "csv" } else { "lines" })
        }
    }
}

fn parse_framing(name: &str) -> Option<Framing> {
    let byte_at = |end: usize| u8::from_str_radix(name.get(name.len().checked_sub(end)?..)?.get(..2)?, 16).ok();
    let escaped = byte_at(4).zip(byte_at(2)).map(|(separator, escape)| Framing::Escaped {
        separator,
        escape,
        has_quotes: name.starts_with("csv"),
    });
    let candidates =
        [Some(Framing::Lines), Some(Framing::Nul), Some(Framing::Fastq), byte_at(2).map(Framing::Csv), escaped];
    candidates.into_iter().flatten().find(|&framing| framing_name(framing) == name)
}

/// `PLAN:2of16:lines:PATH@START-END@STAMP,...`
impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let framing = framing_name(self.framing);
        let ranges: Vec<_> = self.ranges.iter().map(FileRange::to_string).collect();
        write!(f, "{:016x}:{}of{}:{framing}:{}", self.plan, self.number, self.count, ranges.join(","))
    }
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let parse = || {
            let [plan, place, framing, ranges] = line.trim().split(':').collect::<Vec<_>>()[..] else { return None };
            let (number, count) = place.split_once("of")?;
            let split = Self {
                plan: u64::from_str_radix(plan, 16).ok()?,
                number: number.parse().ok()?,
                count: count.parse().ok()?,
                framing: parse_framing(framing)?,
                ranges: ranges.split_terminator(',').map(FileRange::parse).collect::<Option<_>>()?,
            };
            (1..=split.count).contains(&split.number).then_some(split)
        };
        parse().ok_or_else(|| Error::failed("that is not a split").with_remedy(Remedy::GiveSplitLine))
    }
}

impl From<Split> for String {
    fn from(split: Split) -> Self {
        split.to_string()
    }
}

impl TryFrom<String> for Split {
    type Error = Error;

    fn try_from(line: String) -> Result<Self> {
        line.parse()
    }
}
