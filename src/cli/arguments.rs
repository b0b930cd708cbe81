//! Rewrites the few arguments that every Unix program understands and clap does not.

use std::ffi::OsString;
use std::sync::LazyLock;

use clap::Command;

/// GNU sort's long options that start like one of ours. Each follows the shortest abbreviation that GNU sort accepts.
const GNU_OPTIONS: [(&str, &str); 10] = [
    ("--co", "--compress-program"),
    ("--de", "--debug"),
    ("--g", "--general-numeric-sort"),
    ("--he", "--help"),
    ("--k", "--key"),
    ("--n", "--numeric-sort"),
    ("--o", "--output"),
    ("--p", "--parallel"),
    ("--st", "--stable"),
    ("--t", "--temporary-directory"),
];

/// Whether we were called through a link named `sort`.
pub(super) fn stands_in_for_sort() -> bool {
    static IS_SORT: LazyLock<bool> =
        LazyLock::new(|| std::env::args_os().next().is_some_and(|name| std::path::Path::new(&name).ends_with("sort")));
    *IS_SORT
}

/// Expands an abbreviated option as GNU sort would, unless it is the whole name of one of our options.
fn unabbreviated(command: &Command, argument: OsString) -> OsString {
    let Some(text) = argument.to_str().filter(|text| text.starts_with("--") && command.get_name() == "mr-sort") else {
        return argument;
    };
    let (name, value) = text.split_at(text.find('=').unwrap_or(text.len()));
    let is_ours =
        command.get_arguments().any(|flag| flag.get_long() == name.strip_prefix("--")) && !stands_in_for_sort();
    let option =
        GNU_OPTIONS.iter().find(|(least, whole)| !is_ours && name.starts_with(least) && whole.starts_with(name));
    option.map_or(argument.clone(), |(_, whole)| format!("{whole}{value}").into())
}

pub(super) fn normalised(command: &Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.peekable();
    let mut rewritten: Vec<OsString> = arguments.next().into_iter().collect();
    while let Some(argument) = arguments.next() {
        let argument = unabbreviated(command, argument);
        let text = argument.to_str().unwrap_or_default();
        if text == "--" {
            rewritten.push(argument);
            break;
        }
        let cluster = text.strip_circumfix('-', "t=");
        if let Some(flags) = cluster.filter(|flags| flags.chars().all(|flag| "bcCDdfghiMmnrRsuVz".contains(flag))) {
            // clap would drop this `=`, which is the separator.
            rewritten.extend([format!("-{flags}t").into(), "=".into()]);
        } else if let Some(start) = old_position(text, '+').filter(|_| command.get_name() == "mr-sort") {
            let end = arguments.next_if(|next| next.to_str().is_some_and(|next| old_position(next, '-').is_some()));
            rewritten.push(modern_key(start, end.as_ref().and_then(|end| old_position(end.to_str()?, '-'))).into());
        } else {
            let has_value = awaits_value(command, text);
            rewritten.push(argument);
            rewritten.extend(arguments.next_if(|_| has_value));
        }
    }
    rewritten.extend(arguments);
    rewritten
}

/// Whether the next argument is this option's value, whatever it looks like.
fn awaits_value(command: &Command, option: &str) -> bool {
    let valued =
        || command.get_arguments().filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set());
    match (option.strip_prefix("--"), option.strip_prefix('-')) {
        (Some(name), _) => {
            let is_whole_name = command.get_arguments().any(|flag| flag.get_long() == Some(name));
            valued()
                .filter_map(|flag| flag.get_long())
                .any(|long| if is_whole_name { long == name } else { long.starts_with(name) })
        }
        (_, Some(letters)) => letters
            .find(|letter| valued().any(|flag| flag.get_short() == Some(letter)))
            .is_some_and(|at| at + 1 == letters.len()),
        _ => false,
    }
}

/// An obsolete key position such as `+1.2n` or `-3`: the fields and bytes to skip, and the option letters.
type OldPosition<'a> = (u64, u64, &'a str);

fn old_position(text: &str, sign: char) -> Option<OldPosition<'_>> {
    let text = text.strip_prefix(sign)?;
    let numbers = text.trim_end_matches(|letter| "bdfghiMnRrV".contains(letter));
    let (fields, bytes) = numbers.split_once('.').unwrap_or((numbers, "0"));
    let count = |digits: &str| digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+')).map(u64::from);
    Some((count(fields)?, count(bytes)?, &text[numbers.len()..]))
}

/// Translates `+POS1 -POS2`, which counts from 0 and ends before POS2, into `-k`.
fn modern_key((fields, bytes, letters): OldPosition, end: Option<OldPosition>) -> String {
    let end = match end {
        None => String::new(),
        Some((fields, 0, letters)) => format!(",{}{letters}", fields.max(1)),
        Some((fields, bytes, letters)) => format!(",{}.{bytes}{letters}", fields + 1),
    };
    format!("-k{}.{}{letters}{end}", fields + 1, bytes + 1)
}
