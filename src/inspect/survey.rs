//! Reads all of a spill, on every core, and tells its valid blocks from its damage.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::block_check::{BlockCheck, Edges};
use super::keys::{KeyEnd, Rendering};
use crate::encode::LeadingKeys;
use crate::error::Result;
use crate::figures::counted;
use crate::sort::Resources;
use crate::spill::{BlockHeader, DamagedSpill, Description, FileDamage, ScanItem, Totals};
use crate::stream::OrderedOutput;

/// How many bytes of entries a thread checks at a time.
const JOB_SIZE: u64 = 2 << 20;
const MOST_ITEMS_PER_JOB: usize = 256;
/// A loss waits for the next valid block, whose first key ends its range. At most this many losses wait.
const MOST_WAITING: usize = 16 << 10;

#[derive(Serialize)]
pub(crate) struct DamageReport {
    #[serde(flatten)]
    pub damage: FileDamage,
    /// This is missing if no records were lost.
    pub lost: Option<LostRecords>,
}

/// Each part is missing if it cannot be known.
#[derive(Default, Serialize)]
pub(crate) struct LostRecords {
    block: Option<u64>,
    partition: Option<u32>,
    records: Option<u64>,
    /// The nearest intact keys. The lost ones lie between them, and may equal them.
    from: Option<Bound>,
    to: Option<Bound>,
}

#[derive(Clone, Serialize)]
struct Bound {
    partition: u32,
    key: Option<String>,
}

#[derive(Default)]
pub(super) struct SurveyResult {
    /// Where the valid blocks are, and their sum.
    pub valid: Vec<Range<u64>>,
    pub totals: Totals,
    /// What the index or the end mark says that there should be.
    pub expected: Option<Totals>,
    pub damages: u64,
    pub has_losses: bool,
}

impl SurveyResult {
    pub(super) fn lost_records(&self) -> Option<u64> {
        self.expected.map(|expected| expected.records.saturating_sub(self.totals.records))
    }
}

pub(super) type OnDamage<'a> = &'a mut (dyn FnMut(DamageReport) -> Result<()> + Send);

/// Gives `report` each damage in the order of the file.
pub(super) fn survey(
    damaged: &DamagedSpill,
    description: Option<&Description>,
    resources: &Resources,
    report: OnDamage,
) -> Result<SurveyResult> {
    let rendering = description.map(|description| Rendering::of(&description.spec));
    let found = SurveyResult::default();
    let mut assessor = Assessor { damaged, rendering, report, found, number: Some(0), last: None, waiting: Vec::new() };
    damaged.file_damage.iter().try_for_each(|damage| assessor.report(damage.clone(), None))?;

    let (mut listing, gauge) = (damaged.listing()?, &resources.counters.reading);
    gauge.total.add(damaged.size());
    let next_job = || {
        let (mut items, mut size) = (Vec::new(), 0);
        while size < JOB_SIZE
            && items.len() < MOST_ITEMS_PER_JOB
            && let Some(item) = listing.next().transpose()?
        {
            if let ScanItem::Block(_, header) = &item {
                size += u64::from(header.raw_len);
                gauge.done.add(header.block_len());
            }
            items.push(item);
        }
        Ok((!items.is_empty()).then_some(items))
    };
    let leading = description.map(|description| LeadingKeys::of(&description.spec));
    OrderedOutput { threads: resources.budget.threads, backlog: 0 }.run(
        next_job,
        || BlockCheck::new(damaged, description.zip(leading.as_ref())),
        |check, items, emit| {
            let blocks = items.iter().filter_map(|item| match item {
                ScanItem::Block(offset, header) => Some(check.check(*offset, header)),
                _ => None,
            });
            let outcomes = blocks.collect::<Result<Vec<_>>>()?.into_iter();
            emit((items, outcomes), 1)
        },
        |(items, mut outcomes)| {
            items.into_iter().try_for_each(|item| match item {
                ScanItem::Block(offset, header) => {
                    assessor.block(offset, &header, outcomes.next().expect("one for each block"))
                }
                ScanItem::Unreadable { offset, len } => {
                    assessor.number = None;
                    let cause = format!("no block can be read in {}", counted(len, "byte"));
                    assessor.lose(offset, cause, LostRecords::default())
                }
                ScanItem::End { offset, totals, fault } => assessor.end(offset, totals, fault),
            })
        },
    )?;
    Ok(assessor.found)
}

struct ValidBlock {
    extent: Range<u64>,
    partition: u32,
    last_key: Vec<u8>,
}

/// Takes the blocks of a spill in order, and works out what each damage has cost.
struct Assessor<'a, 'r> {
    damaged: &'a DamagedSpill,
    rendering: Option<Rendering<'a>>,
    report: OnDamage<'r>,
    found: SurveyResult,
    /// The number of the next block. It is unknown once some blocks could not be counted.
    number: Option<u64>,
    last: Option<ValidBlock>,
    /// The losses since `last`.
    waiting: Vec<(FileDamage, LostRecords)>,
}

impl Assessor<'_, '_> {
    fn block(&mut self, offset: u64, header: &BlockHeader, outcome: Result<Edges, String>) -> Result<()> {
        let (block, partition) = (self.number, header.partition);
        self.number = block.map(|number| number + 1);
        let last_key = match outcome.and_then(|edges| self.follows(header, edges).map_err(str::to_owned)) {
            Ok(last_key) => last_key,
            Err(cause) => {
                let (partition, records) = (Some(partition), Some(header.records));
                return self.lose(offset, cause, LostRecords { block, partition, records, from: None, to: None });
            }
        };
        let valid = ValidBlock { extent: offset..offset + header.block_len(), partition, last_key };
        self.release(Some(&valid))?;
        match self.found.valid.last_mut() {
            Some(extent) if extent.end == offset => extent.end = valid.extent.end,
            _ => self.found.valid.push(valid.extent.clone()),
        }
        self.found.totals.add(header.totals());
        self.last = Some(valid);
        Ok(())
    }

    /// Checks a block against the last valid one, and returns its last key.
    fn follows(&self, header: &BlockHeader, edges: Edges) -> Result<Vec<u8>, &'static str> {
        let before = self.last.as_ref().map(|last| &last.last_key);
        if before.is_some_and(|before| *before > edges.first) {
            return Err("the block's keys are below those of the one before");
        }
        let is_fence_right = match &header.fence {
            Some(fence) => *fence <= edges.first && before.is_none_or(|before| before < fence),
            None => self.found.has_losses || self.last.as_ref().is_some_and(|last| last.partition == header.partition),
        };
        if is_fence_right { Ok(edges.last) } else { Err("the block's fence is wrong") }
    }

    fn end(&mut self, offset: u64, expected: Option<Totals>, fault: Option<String>) -> Result<()> {
        self.found.expected = expected;
        // Without totals, nothing says how much more there was.
        let is_short = expected.is_none_or(|expected| expected != self.found.totals && !self.found.has_losses);
        let cause = fault.or_else(|| is_short.then(|| "the blocks do not add up to the end mark's totals".to_owned()));
        let Some(cause) = cause else { return self.release(None) };
        if expected.is_none() {
            // A loss that is waiting already reaches to the end of the spill.
            if self.waiting.is_empty() {
                self.lose(offset, cause, LostRecords::default())?;
            }
            return self.release(None);
        }
        self.release(None)?;
        let lost = is_short.then(|| LostRecords { records: self.found.lost_records(), ..LostRecords::default() });
        self.report(self.damage(offset, cause), lost)
    }

    fn damage(&self, offset: u64, cause: String) -> FileDamage {
        FileDamage { file: self.damaged.name.to_string(), offset: Some(offset), cause }
    }

    fn lose(&mut self, offset: u64, cause: String, loss: LostRecords) -> Result<()> {
        self.found.has_losses = true;
        self.waiting.push((self.damage(offset, cause), loss));
        if self.waiting.len() < MOST_WAITING { Ok(()) } else { self.release(None) }
    }

    /// Reports the losses between the last valid block and `next`.
    fn release(&mut self, next: Option<&ValidBlock>) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let bound = |block: &ValidBlock, end| Bound {
            partition: block.partition,
            key: self
                .rendering
                .as_ref()
                .and_then(|rendering| rendering.key_at(end, self.damaged.reader(block.extent.clone()))),
        };
        let from = self.last.as_ref().map(|last| bound(last, KeyEnd::Last));
        let to = next.map(|next| bound(next, KeyEnd::First));
        let [first, last] = [&from, &to].map(|bound| bound.as_ref().map(|bound| bound.partition));
        for (damage, mut loss) in std::mem::take(&mut self.waiting) {
            loss.partition = loss.partition.or(first.filter(|_| first == last));
            let is_near = |bound: &Bound| loss.partition.is_none_or(|partition| partition == bound.partition);
            (loss.from, loss.to) = (from.clone().filter(is_near), to.clone().filter(is_near));
            self.report(damage, Some(loss))?;
        }
        Ok(())
    }

    fn report(&mut self, damage: FileDamage, lost: Option<LostRecords>) -> Result<()> {
        self.found.damages += 1;
        self.found.has_losses |= lost.is_some();
        (self.report)(DamageReport { damage, lost })
    }
}

impl fmt::Display for DamageReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.damage.offset.map(|offset| format!("offset {offset}: ")).unwrap_or_default();
        write!(f, "{}: {offset}{}", self.damage.file, self.damage.cause)?;
        self.lost.as_ref().map_or(Ok(()), |loss| write!(f, "\n  lost {loss}"))
    }
}

impl fmt::Display for LostRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.block.map_or(Ok(()), |block| write!(f, "block {block}: "))?;
        f.write_str(&self.records.map_or("any records".to_owned(), |records| counted(records, "record")))?;
        self.partition.map_or(Ok(()), |partition| write!(f, " of partition {partition}"))?;
        let edge = |bound: &Option<Bound>, none: &str| {
            let Some(Bound { partition, key }) = bound else { return none.to_owned() };
            let key = key.as_ref().map_or("an unknown key".to_owned(), |key| format!("'{key}'"));
            if self.partition.is_some() { key } else { format!("{key} in partition {partition}") }
        };
        let whose = if self.partition.is_some() { "its" } else { "the spill's" };
        let (from, to) = (edge(&self.from, &format!("{whose} start")), edge(&self.to, &format!("{whose} end")));
        write!(f, ", between {from} and {to}")
    }
}
