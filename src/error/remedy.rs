//! What a user can do about an error.

use serde::{Deserialize, Serialize};

use crate::text::ByteString;

/// A way to fix an error. `cli/remedies.rs` says each one in terms of the programs' flags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Remedy {
    // Limits, files and commands.
    FreeSpace,
    RaiseFileSizeLimit,
    RaiseOpenFileLimit,
    LowerMemory,
    UseDisk,
    UseScratchWithSpace,
    AllowGrepToFindNothing,
    // The path of a finished result that could not be published, after the remedy for that failure.
    TakeKeptResult(Option<Box<Remedy>>, String),

    // Reading inputs. `lines` is a number of header lines, and `line` is a line's number.
    ReadAsSpill,
    CheckTerminator,
    CheckHeaderFlags,
    GiveSplitLine,
    SplitWithSameHeader,
    CloseQuoteOrRaiseLimit,
    CloseQuote { suggests_escape: bool },
    FixQuotes { suggests_escape: bool },
    OtherEscape,
    RemoveLastEscape,
    ChooseQuoting,
    ChooseSeparator([(u8, String); 2]),
    ChooseColumn(usize),
    ChooseNameOrHeader(String),
    GiveRowNames,
    DataOrHeader { has_comments: bool, lines: usize },
    NameOrLaterHeader { names: String, lines: usize, line: usize },
    LongerHeaderOrData { with: usize, without: usize },
    ThisOrLaterHeader { lines: [usize; 2], what: String, line: usize },
    FixOrKeepRow(String),
    CommentOrKeepRow(ByteString),
    EscapeOrKeepRow,

    // Keys and partitions.
    AddKey(String),
    PartitionByFewerKeys,
    LeaveOutPartitions,
    RaisePartitions,
    UseGlibc,
    GiveEachKey(Vec<String>),
    EndNameWithColon(Vec<String>),
    ChooseKeyType(String),
    UseInnerKey,
    FixPosition,
    GiveSeparateInputs,
    ListContig,
    WriteFourLines,
    FixJsonLine,
    QuoteSeparator { separator: String, may_be_escaped: bool },

    // Numbers and dates. A pair of formats has the month first, and then the day.
    FixValue,
    FixFloat,
    FixMonth,
    FixDate,
    FixZone,
    ChooseDecimal,
    FixDecimalMark,
    ChooseDateOrder([String; 2]),
    FixDateOrder,
    GiveDateFormat(Vec<String>),
    UseOneCurrency,
    // Holds the remedy for the value itself, which comes first, and the name of its column.
    OrCompareAsText(Box<Remedy>, String),

    // Spills.
    RerunOrSalvage,
    RerunStage,
    RebuildIndex(String),
    GiveStageOutput,
    GiveSpills,
    GiveSubdirectories(String),
    ShortenSpillHeader,
    PipeOrNameSpill,
    NameSpillItself,
    WriteSpillElsewhere,
    MoveOrRenameSpillOutput,
    UseNewSpillDir,
    MoveOrUseNewDir,
    DropDuplicate,
    DropDuplicateOrPartial,
    RerunMapOrPartial,
    GiveAllMapsOrPartial,
    GiveAllPiecesOrPartial(String),
    UseOnePlan,
    BorrowHeader,
    BorrowOtherHeader,
    OmitBlockNumber,
    SearchDump,
    // Sorting and the stages.
    NameSeparator,
    CheckKeys,
    SortFirst,
    VerifySpills,
    LeaveOutCombiner,
    LeaveOutCombinerOrStable,
    NameAnotherOutput,
    ChoosePartition,
    SplitWithSameFraming,
    ChooseCodec,
    LeaveOutLevel,
    ChooseLevel(u8, u8),

    // Hosts and jobs.
    RaiseTaskTimeout,
    BuildOnHost,
    BuildForHost,
    InstallOnHost,
    FreeSpaceOrInstall,
    PassInputThroughSsh,
    ChooseScratch,
    RequestNodes,
    CheckSlurmRequest,
    RerunAndKeep,
    ReplayEdited,

    // Submitting and controlling jobs.
    NameOutputDir,
    OverwriteOrNewOutput,
    // Holds the file whose change may be ignored instead, if there is one.
    OverwriteOrIgnore(Option<ByteString>),
    // The job `id`, kept in `dir`, may also be resumed in spite of a change to the file `changed`.
    RerunOrResume { id: String, dir: ByteString, changed: ByteString },
    RerunOrIgnore(ByteString),
    RaiseSplitSize,
    GiveHost,
    SaveForDryRun,
    ShipHiddenFile(ByteString),
    ShipAndRename(ByteString),
    RenameGivenFile,
    GiveStateDir,
    // Holds the remedy for the failure itself, which comes first.
    OtherStateDir(Option<Box<Remedy>>),
    ListJobs,
    WaitOrKill(String),
    ResumeOrForceClean,
    SampleAgain,
}
