//! The spills that a stage was given, which must all have been made with the same settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::provenance::{Provenance, ProvenanceSet};
use super::{Description, Segment, Spill, SpillReader, dir, write_to_scratch};
use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::files::Scratch;
use crate::record::preset_header;
use crate::spec::{Column, Framing, Ranking, Rows, Spec, Table, Ties};
use crate::stream::Stream;
use crate::text::{ByteString, nonempty_lines};

/// Opens the spills of one argument: a spill, a directory of them, or a stream. Those before a failure are still
/// given, and a file is opened only when its turn comes.
pub(crate) fn open_all<'a>(argument: &Path, scratch: &'a Scratch) -> Box<dyn Iterator<Item = Result<Spill>> + 'a> {
    let mut spills = Vec::new();
    // Copying a streamed spill to scratch gives it an index.
    let spooled = open_stream(argument).transpose().map(|stream| {
        let (name, stream) = stream?;
        SpillReader::new(name.as_str().into(), stream, 0).each_spill(|description, reader| {
            spills.push(write_to_scratch(scratch, &name, description, |writer| reader.copy_blocks(writer))?);
            Ok(())
        })
    });
    if let Some(spooled) = spooled {
        return Box::new(spills.into_iter().map(Ok).chain(spooled.err().map(Err)));
    }
    match dir::data_files(argument) {
        Ok(files) => Box::new(files.into_iter().map(|file| Spill::open(&file))),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// Opens `argument` if it is a stream, and gives its name for messages.
pub(super) fn open_stream(argument: &Path) -> Result<Option<(String, Stream)>> {
    let stream = Stream::open_if_stream(argument).context(|| format!("cannot read {}", shown(argument)))?;
    let name = if argument.as_os_str() == "-" { "standard input".to_owned() } else { shown(argument).to_string() };
    Ok(stream.map(|stream| (name, stream)))
}

/// Whether the spill's map had no input, and so could not learn the header or anything else that is inferred.
fn had_empty_input(spill: &Spill) -> bool {
    let Description { spec, holds, .. } = &spill.description;
    let is_empty = |provenance: &Provenance| provenance.outcome.is_some_and(|outcome| outcome.records == 0);
    let is_resolved = spec.table.as_ref().map_or(spec.header.is_some(), |table| table.width.is_some());
    !is_resolved && spill.totals().records == 0 && holds.iter().all(is_empty)
}

/// The spec without what only decides how its records are written out, and without the clues of its first rows.
fn without_output(spec: &Spec) -> Spec {
    let rows = spec.rows.as_ref().map(|_| Rows::default());
    Spec { header: None, rows, notation: spec.notation().as_given(), ..spec.clone() }
}

/// The spec without what was learnt from the input.
fn as_given(spec: &Spec) -> Spec {
    let mut spec = without_output(spec);
    spec.keys
        .iter_mut()
        .filter(|key| key.follows_header())
        .for_each(|key| key.ranking = Some(Ranking::of_unread_header()));
    let Some(table) = &spec.table else { return spec };
    let columns = table.columns.iter().map(|column| Column { place: None, ..column.clone() }).collect();
    let table = Some(Table { columns, keeps_keyless: table.keeps_keyless, ..Table::new(table.format) });
    Spec { framing: Framing::Lines, separator: None, table, ..spec }
}

/// Whether spills of two specs can be merged. As among the inputs of one sort, their line ends may differ, and so may
/// the titles of tables and the spaces after their separators. So may what their first rows have shown about their
/// values, since the maps' outcomes say whether those agree.
fn can_merge(a: &Spec, b: &Spec) -> bool {
    let bare = |spec: &Spec| {
        let mut spec = without_output(spec);
        spec.table.iter_mut().for_each(|table| (table.ends_rows_in_cr, table.syntax.skips_space) = (false, false));
        spec
    };
    let names = |header| {
        let last = nonempty_lines(header).next_back().unwrap_or_default();
        last.iter().filter(|byte| !b"\" ".contains(byte)).map(u8::to_ascii_lowercase)
    };
    let has_names = a.table.as_ref().is_some_and(|table| table.width.is_some());
    let [x, y] = [a, b].map(|spec| spec.header.as_ref().map_or(&[][..], ByteString::bytes));
    bare(a) == bare(b)
        && match a.preset {
            _ if x == y || a.rows.is_some() => true,
            Some(preset) => preset_header::are_interchangeable(preset, x, y),
            None if has_names => names(x).eq(names(y)),
            None => nonempty_lines(x).eq(nonempty_lines(y)),
        }
}

/// At least one spill, all with one spec.
pub struct SpillSet(Vec<Spill>);

impl SpillSet {
    pub(crate) fn open(arguments: &[PathBuf], scratch: &Scratch) -> Result<Self> {
        let mut spills: Vec<_> =
            arguments.iter().flat_map(|argument| open_all(argument, scratch)).collect::<Result<_>>()?;
        let Some(first) = spills.iter().find(|spill| !had_empty_input(spill)).or(spills.first()) else {
            bail!(Remedy::GiveSpills => "no spills were given")
        };
        let mut spec = first.description.spec.clone();
        let agrees = |spill: &&Spill| match had_empty_input(spill) {
            true => as_given(&spill.description.spec) == as_given(&spec),
            false => can_merge(&spill.description.spec, &spec),
        };
        if let Some(odd) = spills.iter().find(|spill| !agrees(spill)) {
            let has_same_flags = as_given(&odd.description.spec) == as_given(&spec);
            let cause = if has_same_flags && odd.description.spec.header != spec.header {
                let (first, odd) = (&first.name, &odd.name);
                format!("{first} and {odd} were made from inputs with different headers; make those the same")
            } else {
                let [first, odd] = [first, odd]
                    .map(|spill| format!("{} ({})", spill.name, crate::spec_flags::all(&spill.description.spec)));
                let remedy = "run the maps again with the same ones";
                format!("{first} and {odd} were made with different settings or releases; {remedy}")
            };
            return Err(Error::bad_input(cause));
        }
        if let Some(notation) = &mut spec.notation {
            spills.iter().for_each(|spill| notation.learn_from(spill.description.spec.notation()));
        }
        spills.iter_mut().for_each(|spill| spill.description.spec = spec.clone());
        Ok(Self(spills))
    }

    /// How the spills are ordered and partitioned.
    pub fn spec(&self) -> &Spec {
        &self.0[0].description.spec
    }

    pub(crate) fn spills(&self) -> &[Spill] {
        &self.0
    }

    /// Keeps only the spills that cover `partition`.
    pub(crate) fn narrow(&mut self, partition: u32) -> Result<()> {
        self.0[0].check_partition(partition)?;
        let first = self.0[0].name.clone();
        self.0.retain(|spill| spill.description.partitions().contains(&partition));
        if self.0.is_empty() {
            bail!("{first} was fetched for another partition than {partition}; fetch that one too");
        }
        Ok(())
    }

    /// The partitions that some spill was fetched for, in order.
    pub(crate) fn fetched_partitions(&self) -> Vec<u32> {
        Vec::from_iter(self.0.iter().filter_map(|spill| spill.description.only_partition).collect::<BTreeSet<_>>())
    }

    /// Whether some spill covers all partitions.
    pub(crate) fn has_unfetched(&self) -> bool {
        self.0.iter().any(|spill| spill.description.only_partition.is_none())
    }

    /// The partitions that some spill covers, in order.
    pub(crate) fn covered_partitions(&self) -> Vec<u32> {
        if self.has_unfetched() { (0..self.spec().partitions).collect() } else { self.fetched_partitions() }
    }

    /// The map output that the spills hold for `partition`. Without one, only spills that cover all partitions count.
    /// Fails if they must be merged in input order, and have none.
    pub(crate) fn provenances(&self, partition: Option<u32>) -> Result<ProvenanceSet<'_>> {
        let spills = self.0.iter().filter(|spill| [None, partition].contains(&spill.description.only_partition));
        let named = spills.flat_map(|spill| spill.description.holds.iter().map(|held| (held, &*spill.name)));
        let provenances = ProvenanceSet::new(named);
        if self.spec().ties == Ties::InputOrder {
            provenances.refuse_mixed_plans()?;
        }
        Ok(provenances)
    }

    /// Checks that the spills hold each map's output once, for `partition` or for all that they hold. If they may be
    /// `partial`, checks only that they can be merged.
    pub(crate) fn check_provenance(&self, partition: Option<u32>, partial: bool) -> Result<()> {
        let fetched = partition.map_or_else(|| self.fetched_partitions(), |partition| vec![partition]);
        // Partitions that nothing was fetched for all have the same spills, so one check serves them.
        let has_others = partition.is_none() && self.has_unfetched() && fetched.len() < self.spec().partitions as usize;
        for partition in fetched.into_iter().map(Some).chain(has_others.then_some(None)) {
            let provenances = self.provenances(partition)?;
            if !partial {
                provenances.refuse_duplicates(Remedy::DropDuplicateOrPartial)?;
                provenances.refuse_gaps()?;
                // The two sides of a join have fields of their own, which only its job can tell apart.
                let (records, fields) = provenances.records_and_fields();
                self.spec().join().map_or_else(|| fields.check(records, self.spec(), None), |_| Ok(()))?;
            }
        }
        Ok(())
    }

    /// Each spill's blocks for one partition, or for all partitions.
    pub(crate) fn segments(&self, partition: Option<u32>) -> Result<Vec<Segment>> {
        let wanted =
            |spill: &&Spill| partition.is_none_or(|partition| spill.description.partitions().contains(&partition));
        self.0.iter().filter(wanted).map(|spill| spill.segment(partition)).collect()
    }
}
