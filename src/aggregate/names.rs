//! The names of the columns in an aggregate's rows, and the header that has them.

use super::row::{Cell, RowStyle};
use crate::error::Result;
use crate::memory::Buffer;
use crate::spec::{Aggregate, RowFormat, Spec, plain_name};
use crate::text::ByteString;

/// Names the columns of the spec's rows, if it has any. `header` has the names of the input's columns, if they are known.
pub(crate) fn name_columns(spec: &mut Spec, header: &[String]) -> Result<()> {
    let Some(format) = spec.rows.as_ref().map(|rows| rows.format) else { return Ok(()) };
    let name = |field: usize| {
        let Some(column) = spec.column(field) else { return format!("field{field}") };
        match column.place.map(|place| (place, header.get(place).map(|name| name.trim()))) {
            Some((_, Some(name))) if !name.is_empty() => name.to_owned(),
            Some((place, _)) => format!("column{}", place + 1),
            None => column.name.clone(),
        }
    };
    let of_result = |aggregate: &Aggregate| match aggregate.field() {
        Some(field) => format!("{}_{}", aggregate.name(), name(field)),
        None => aggregate.name(),
    };
    let names = spec.keys.iter().map(|key| name(key.start.field)).chain(spec.aggregates().iter().map(of_result));
    let names = names.fold(Vec::new(), with_unique_name);
    spec.rows.iter_mut().for_each(|rows| rows.names.clone_from(&names));
    set_format(spec, format)
}

/// Adds `name` to `names`, with a number if they have it already, as when counts are counted.
fn with_unique_name(mut names: Vec<String>, name: String) -> Vec<String> {
    let mut spellings = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
    let unique = spellings.find(|spelling| names.iter().all(|taken| plain_name(taken) != plain_name(spelling)));
    names.extend(unique);
    names
}

/// Gives the spec's rows, if it has any, this format and its header.
pub(crate) fn set_format(spec: &mut Spec, format: RowFormat) -> Result<()> {
    let Some(rows) = &mut spec.rows else { return Ok(()) };
    (rows.format, spec.header) = (format, None);
    if matches!(format, RowFormat::Csv | RowFormat::Tsv) {
        let (style, mut header) = (RowStyle::of(spec), Buffer::default());
        let mut row = style.start(&mut header);
        spec.rows.iter().flat_map(|rows| &rows.names).try_for_each(|name| row.cell(Cell::text(name.as_bytes())))?;
        row.end();
        spec.header = Some(ByteString::from_bytes(&header[..]));
    }
    Ok(())
}
