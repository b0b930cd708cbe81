//! The formats of genomics, each as one row of rules. No code elsewhere asks which format it has.

use serde::{Deserialize, Serialize};

use super::framing::Framing;
use super::key::Order;

/// A file format whose header and keys are known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Intervals.
    Bed,
    /// Annotations, in GFF3 or GTF.
    Gff,
    /// Alignments.
    Sam,
    /// Variants.
    Vcf,
    /// Reads.
    Fastq,
}

pub(crate) struct PresetRules {
    pub name: &'static str,
    pub framing: Framing,
    pub separator: u8,
    /// The field and the order of each key. A listed key follows the contigs of the header.
    pub keys: &'static [(usize, Order)],
    /// Whether records with equal keys always keep their input order.
    pub is_stable: bool,
    /// What the lines of the header start with.
    pub header_prefixes: &'static [&'static str],
    /// Whether a later line that starts with `#` is a comment. Such lines move up to just below the header.
    pub has_comments: bool,
    /// What the later lines start with that would be false in a sorted file. They are left out and counted.
    pub dropped_prefixes: &'static [&'static str],
    /// The line that starts the *trailer*, which has sequences in FASTA instead of records and stays at the end.
    pub trailer_mark: Option<&'static str>,
    /// What a file starts with if its header may list contigs.
    pub signatures: &'static [&'static str],
    /// The header lines that records depend on. If a key is listed, the first of these is the line of a contig.
    pub definitions: &'static [Definition],
    /// The bytes between the tags of a header line.
    pub tag_separators: &'static [u8],
    /// The contig of the records that have no place, and go last.
    pub unplaced: Option<&'static str>,
    /// Whether a record may have a contig that the header does not list.
    pub admits_unlisted: bool,
    /// The header line that says how the file is sorted.
    pub order_line: Option<OrderLine>,
}

/// A kind of header line that defines something. A tag is given by its start, and the empty tag is the whole line.
pub(crate) struct Definition {
    pub prefix: &'static str,
    /// The tag with the name of what is defined.
    pub name_tag: &'static str,
    /// The tags in which two inputs must agree if they define the same name.
    pub essential_tags: &'static [&'static str],
    /// Whether this is the header's last line.
    pub is_last: bool,
}

pub(crate) struct OrderLine {
    /// The line for a header that has none, without a tag for the order.
    pub default: &'static str,
    /// The tags that describe the old order.
    pub stale_tags: &'static [&'static str],
    pub sorted_tag: &'static str,
    pub unsorted_tag: &'static str,
}

/// What a line is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LineKind {
    Comment,
    Record,
    TrailerMark,
    Trailer,
    /// A line of a header, which among the records is an error.
    Header,
    /// An empty line is left out, unless it is in a trailer.
    Empty,
}

const fn definition(prefix: &'static str, name_tag: &'static str, essential_tags: &'static [&str]) -> Definition {
    Definition { prefix, name_tag, essential_tags, is_last: false }
}

const PLAIN: PresetRules = PresetRules {
    name: "",
    framing: Framing::Lines,
    separator: b'\t',
    keys: &[],
    is_stable: false,
    header_prefixes: &[],
    has_comments: false,
    dropped_prefixes: &[],
    trailer_mark: None,
    signatures: &[],
    definitions: &[],
    tag_separators: b"\t",
    unplaced: None,
    admits_unlisted: false,
    order_line: None,
};

const BED: PresetRules = PresetRules {
    name: "bed",
    keys: &[(1, Order::Text), (2, Order::Coordinate), (3, Order::Coordinate)],
    header_prefixes: &["#", "track ", "track\t", "browser ", "browser\t"],
    has_comments: true,
    ..PLAIN
};

const GFF: PresetRules = PresetRules {
    name: "gff",
    keys: &[(1, Order::Text), (4, Order::Coordinate)],
    // This keeps a gene before a transcript that starts where it does, and the lines of the trailer in order.
    is_stable: true,
    header_prefixes: &["#", "track ", "browser "],
    has_comments: true,
    // `###` promises that no feature below it refers to one above it, and the version may be given only once.
    dropped_prefixes: &["###", "##gff-version"],
    trailer_mark: Some("##FASTA"),
    definitions: &[definition("##sequence-region", "", &[])],
    ..PLAIN
};

const SAM: PresetRules = PresetRules {
    name: "sam",
    keys: &[(3, Order::Listed), (4, Order::Coordinate)],
    header_prefixes: &["@"],
    signatures: &["@HD\t", "@SQ\t", "@RG\t", "@PG\t", "@CO\t"],
    definitions: &[
        definition("@SQ\t", "SN:", &["LN:", "M5:"]),
        definition("@RG\t", "ID:", &["SM:", "LB:", "PU:"]),
        definition("@PG\t", "ID:", &[]),
    ],
    unplaced: Some("*"),
    order_line: Some(OrderLine {
        default: "@HD\tVN:1.6",
        stale_tags: &["SO:", "GO:", "SS:"],
        sorted_tag: "SO:coordinate",
        unsorted_tag: "SO:unsorted",
    }),
    ..PLAIN
};

const VCF: PresetRules = PresetRules {
    name: "vcf",
    keys: &[(1, Order::Listed), (2, Order::Coordinate)],
    header_prefixes: &["#"],
    signatures: &["##fileformat=VCF"],
    definitions: &[
        definition("##contig=", "ID=", &["length="]),
        definition("##INFO=", "ID=", &["Number=", "Type="]),
        definition("##FORMAT=", "ID=", &["Number=", "Type="]),
        definition("##FILTER=", "ID=", &[]),
        definition("##ALT=", "ID=", &[]),
        // This names the samples, so all of it must agree.
        Definition { is_last: true, ..definition("#CHROM", "#", &[""]) },
    ],
    tag_separators: b"<,>\t",
    // The specification only recommends that contigs be listed.
    admits_unlisted: true,
    ..PLAIN
};

const FASTQ: PresetRules = PresetRules {
    name: "fastq",
    framing: Framing::Fastq,
    separator: b'\n',
    keys: &[(1, Order::Text)],
    // The two reads of a pair may have the same name.
    is_stable: true,
    ..PLAIN
};

impl Preset {
    pub(crate) const ALL: [Self; 5] = [Self::Bed, Self::Gff, Self::Sam, Self::Vcf, Self::Fastq];

    #[inline(always)]
    pub(crate) fn rules(self) -> &'static PresetRules {
        match self {
            Self::Bed => &BED,
            Self::Gff => &GFF,
            Self::Sam => &SAM,
            Self::Vcf => &VCF,
            Self::Fastq => &FASTQ,
        }
    }
}

impl PresetRules {
    /// Tells from a line alone what it is, so that an input can be divided anywhere.
    #[inline(always)]
    pub(crate) fn kind_of(&self, line: &[u8]) -> LineKind {
        let is_of_sequence = |byte: &u8| byte.is_ascii_alphabetic() || b"*-.".contains(byte);
        let starts_with =
            |line: &[u8], prefix: &str| line[0] == prefix.as_bytes()[0] && line.starts_with(prefix.as_bytes());
        match (line.trim_ascii_end(), self.trailer_mark) {
            ([], _) => LineKind::Empty,
            (line @ [b'#', ..], Some(mark)) if line == mark.as_bytes() => LineKind::TrailerMark,
            ([b'#', ..], _) if self.has_comments => LineKind::Comment,
            (line, _) if self.header_prefixes.iter().any(|prefix| starts_with(line, prefix)) => LineKind::Header,
            (line, Some(_)) if matches!(line[0], b'>' | b';') || line.iter().all(is_of_sequence) => LineKind::Trailer,
            _ => LineKind::Record,
        }
    }
}
