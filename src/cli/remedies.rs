//! The words for each [`Remedy`]. They are here because they name flags, which the layers below do not know.

use std::sync::OnceLock;

use crate::error::{Error, Remedy, shown};
use crate::job::JobDir;
use crate::spec_flags;
use crate::text::quoted;

static KEY_FLAG: OnceLock<&str> = OnceLock::new();

/// Has remedies name `flag` for a key, and not `--by`.
pub(super) fn call_keys(flag: &'static str) {
    KEY_FLAG.get_or_init(|| flag);
}

/// The whole message for a user: the location, the cause and the remedy.
pub(super) fn explain(error: &Error) -> String {
    error.remedy().map_or_else(|| error.to_string(), |remedy| format!("{error}; {}", advice(remedy)))
}

/// A last sentence for a message, with the command that continues `job` although the file `changed` has changed.
pub(super) fn resume_hint(job: &JobDir, changed: &std::path::Path) -> String {
    let command = job.command("resume", &format!("--ignore-changes {}", quoted(changed)));
    format!(". If that file does not affect the result, continue the old work with: {command}")
}

/// `flag` with each of `values` and an `ending`, joined by `between`.
fn flags(flag: &str, values: &[String], ending: &str, between: &str) -> String {
    values
        .iter()
        .map(|value| format!("{flag} {}", quoted(&format!("{value}{ending}"))))
        .collect::<Vec<_>>()
        .join(between)
}

fn advice(remedy: &Remedy) -> String {
    use Remedy::*;
    let by = *KEY_FLAG.get().unwrap_or(&"--by");
    let advice = match remedy {
        // Limits, files and commands.
        FreeSpace => "free some space there, or write to another disk",
        RaiseFileSizeLimit => "raise `ulimit -f`, or write to another file system",
        RaiseOpenFileLimit => "raise `ulimit -n`",
        LowerMemory => "lower -S",
        UseDisk => "put -T and -o on a disk",
        UseScratchWithSpace => "give -T a folder on a disk with free space",
        AllowGrepToFindNothing => "if grep may find nothing, write { grep ... || [ $? = 1 ]; }",
        TakeKeptResult(None, path) => return format!("the whole result is in {path}"),
        TakeKeptResult(Some(first), path) => return format!("{}; the whole result is in {path}", advice(first)),

        // Reading inputs.
        ReadAsSpill => "read it with mr-reduce",
        CheckTerminator => "check how records end (-z is for NUL)",
        CheckHeaderFlags => "check --header, --header-prefix and --comment",
        GiveSplitLine => "give one whole line of mr-split's output",
        SplitWithSameHeader => "give mr-split the same --header flags",
        CloseQuoteOrRaiseLimit => "close it, or raise --max-row-size",
        &CloseQuote { suggests_escape } => &format!("close it, or {}", advice(&FixQuotes { suggests_escape })),
        FixQuotes { suggests_escape: true } => r"give --escape '\' if a backslash escapes a quote",
        FixQuotes { .. } => {
            "write a quote within quotes twice, or give --no-quotes if a quote is an ordinary character"
        }
        OtherEscape => "give --escape the character that stands before one in a value",
        RemoveLastEscape => "remove it, or check --escape",
        ChooseQuoting => {
            "give --quotes if quoted cells may hold those, or --no-quotes if a quote is an ordinary character"
        }
        ChooseSeparator(readings) => {
            let reading = |(separator, cells): &(u8, String)| {
                format!("{} if its cells are {cells}", spec_flags::separator(*separator))
            };
            &format!("give {}, or {}", reading(&readings[0]), reading(&readings[1]))
        }
        ChooseColumn(number) => &format!("choose one, as in {by} {number}"),
        ChooseNameOrHeader(names) => &format!("choose from {names}, or give --header=N if line N has the names"),
        GiveRowNames => {
            "give --row-names if the first cell is the name of its row, as R writes it, or else name the last column, \
             or quote the values that hold the separator, or give --escape if they escape it"
        }
        DataOrHeader { has_comments, lines } => {
            let comments = if *has_comments { " (with --comment '#' if the lines above are comments)" } else { "" };
            &format!("give --header=0{comments} if it is, or --header={lines} if it is the header")
        }
        NameOrLaterHeader { names, lines, line } => {
            &format!("choose from {names}, or give --header={lines} if line {line}, which has that name, is the header")
        }
        LongerHeaderOrData { with, without } => {
            &format!("give --header={with} if it is part of the header, or --header={without} if it is data")
        }
        ThisOrLaterHeader { lines: [this, later], what, line } => &format!(
            "give --header={this} if it ends with this line, or --header={later} if this is {what} and line {line} has \
             the names"
        ),
        FixOrKeepRow(fix) => &format!("{fix} if it is, or give --all-rows if it is data"),
        CommentOrKeepRow(prefix) => &advice(&FixOrKeepRow(format!("give --comment {}", quoted(prefix)))),
        EscapeOrKeepRow => &advice(&FixOrKeepRow(r"give --escape '\'".to_owned())),

        // Keys and partitions.
        AddKey(field) if field.parse::<usize>().is_ok() => &format!("make it a key too, with -k{field},{field}"),
        AddKey(name) => &format!("make it a key too, with --by {}", quoted(name)),
        PartitionByFewerKeys => "add a -k, or lower --partition-keys",
        GroupByFewerKeys => "give the group's keys with --by or -k, and no more in --group-keys",
        WriteCsv => "convert the input with iconv, or give --output-format csv",
        GiveFormatToMaps => "give --output-format to mr-map-spill instead",
        LeaveOutPartitions => "leave out --partitions",
        RaisePartitions => "correct it, or raise --partitions",
        UseGlibc => "use a build of mrkit for glibc, or leave out --locale",
        GiveEachKey(keys) => &format!("give each key its own flag, as in {}", flags(by, keys, "", " ")),
        EndNameWithColon(names) => {
            &format!("what follows its colon was taken for a type, so write {}", flags(by, names, ":", " or "))
        }
        ChooseKeyType(name) if by != "--by" => {
            let example = quoted(&format!("{name}:number"));
            &format!("write NAME[=RIGHT_NAME][:TYPE], as in {by} {example}, where TYPE is text, number or date")
        }
        ChooseKeyType(name) => {
            let example = |ending| format!("{by} {}", quoted(&format!("{name}:{ending}")));
            let (descending, typed) = (example("desc"), example("number:desc"));
            &format!(
                "write NAME[:TYPE][:desc], as in {descending} or {typed}, where TYPE is text, number, date or the letters of -k"
            )
        }
        UseInnerKey => "sort by a field inside it, or give the key the type :text",
        FixPosition => {
            "correct it, or give -t if tabs do not separate the fields, or --header if the line names the columns"
        }
        GiveSeparateInputs => "give files that each have a header as separate inputs, and sort each track on its own",
        ListContig => "add its line to the header, which samtools view prints only with -h, or give --key-order",
        WriteFourLines => "each record of FASTQ must be four lines, so unwrap a wrapped file with seqtk seq",
        FixJsonLine => "each line must be one whole JSON object in UTF-8, or start with the prefix of --comment",
        QuoteSeparator { separator, may_be_escaped: true } => &format!(
            r"if a value holds a '{separator}', give --escape '\' if a backslash escapes it, or quote the value"
        ),
        QuoteSeparator { separator, .. } => {
            &format!("if a value holds a '{separator}', quote the value, or check --header")
        }

        // Numbers and dates.
        FixValue => "correct it, or name it with --null if it stands for a missing value",
        FixFloat => &format!("{}, or give --decimal , if it has a decimal comma", advice(&FixValue)),
        FixMonth => "leave only the month's name in the cell, or give the key the type :date, or a --locale",
        FixDate => {
            "give its spelling with --date-format, such as '%b %e %T' for syslog or %s for seconds since 1970, or name it \
             with --null if it stands for a missing value"
        }
        FixZone => "write it as an offset such as +05:30, or give a --date-format that has its name as plain text",
        ChooseDecimal => "give --decimal . for the first, or --decimal , for the second",
        FixDecimalMark => "write all its numbers one way, and check --decimal and --locale",
        ChooseDateOrder([month_first, day_first]) => {
            &format!("give --date-format {month_first} for the first, or --date-format {day_first} for the second")
        }
        FixDateOrder => "write all its dates one way, and check --date-format",
        GiveDateFormat(formats) if formats.is_empty() => "give its spelling with --date-format",
        GiveDateFormat(formats) => &format!("give {}", flags("--date-format", formats, "", " or ")),
        UseOneCurrency => "convert the amounts to one currency, and write that one way",
        OrCompareAsText(first, name) => {
            &format!("{}; if the column is text, give {by} {}", advice(first), quoted(&format!("{name}:text")))
        }

        // Spills.
        RerunOrSalvage => "run the stage that made it again, or keep what is intact with mr-inspect salvage",
        RerunStage => "run the stage that made it again",
        RebuildIndex(spill) => &format!("rebuild it with mr-inspect salvage {spill} -o NAME"),
        GiveStageOutput => "give what a stage wrote with -o",
        GiveSpills => "name some, or - for a stream",
        GiveSubdirectories(dir) => {
            &format!("if they are in folders of their own, give {dir}/*, or for a job {dir}/map-*")
        }
        ShortenSpillHeader => "shorten the --key-order list, or merge fewer spills at once",
        PipeOrNameSpill => "pipe it to mr-reduce or mr-inspect, or give -o a name",
        NameSpillItself => "give -o the spill's own name, as in maps/1",
        WriteSpillElsewhere => "give -o a name elsewhere",
        MoveOrRenameSpillOutput => "move it, or give -o another name",
        UseNewSpillDir => "give -o a new folder",
        MoveOrUseNewDir => "move it, or give -o a new folder",
        DropDuplicate => "leave one out",
        DropDuplicateOrPartial => "leave one out, or give --partial",
        RerunMapOrPartial => "run that map again, or give --partial",
        GiveAllMapsOrPartial => "give the output of every map, or --partial",
        GiveAllPiecesOrPartial(spill) => &format!("give all the spills that were made with {spill}, or --partial"),
        UseOnePlan => "for -s and -u, make their splits with one mr-split, or give all the files to one mr-map-spill",
        BorrowHeader => "name a spill of the same job with --like",
        BorrowOtherHeader => "give --like another spill of the same job",
        OmitBlockNumber => "leave out --block",
        SearchDump => "search the output of mr-inspect dump instead",
        // Sorting and the stages.
        NameSeparator => "name the separator with -t",
        CheckKeys => {
            if by == "--by" {
                "check --by and -k"
            } else {
                "check --on"
            }
        }
        SortFirst => "sort it with these options first, or leave out -m",
        VerifySpills => "run mr-inspect verify",
        LeaveOutCombiner => "leave out --combiner",
        LeaveOutCombinerOrStable => "leave out --combiner, or -s and -u",
        NameAnotherOutput => "give -o another name",
        ChoosePartition => "choose one with --partition",
        SplitWithSameFraming => "give mr-split the same -z, --csv, -t and --preset as this",
        ChooseCodec => "add --compress CODEC",
        LeaveOutLevel => "leave out --compress-level",
        ChooseLevel(least, most) => &format!("give --compress-level {least} to {most}"),

        // Hosts and jobs.
        RaiseTaskTimeout => "have it write to stderr now and then, or raise --task-timeout",
        BuildOnHost => "build mrkit there, and give --remote-bin",
        BuildForHost => "build mrkit for it, and give --remote-bin",
        InstallOnHost => "install mrkit there, and give --remote-bin",
        FreeSpaceOrInstall => "free some space there, or give --remote-bin",
        PassInputThroughSsh => "check that --ssh passes its input on, as ssh -n does not",
        ChooseScratch => "give -T a folder with free space",
        RequestNodes => "give --nodes N to get one",
        CheckSlurmRequest => "check --nodes and --slurm-arg against what salloc said",
        RerunAndKeep => "run it again with --keep",
        ReplayEdited => "to use yours, give --edited",

        // Submitting and controlling jobs.
        NameOutputDir => "give -o its name",
        OverwriteOrNewOutput => "give --overwrite to replace it, or -o a new folder",
        OverwriteOrIgnore(None) => "give --overwrite to replace it",
        OverwriteOrIgnore(Some(path)) => {
            &format!("give --overwrite to replace it, or --ignore-changes {} to keep it", quoted(path))
        }
        RerunOrResume { id, dir, changed } => {
            let job = JobDir { id: id.clone(), path: dir.path().into() };
            &format!("run the job again{}", resume_hint(&job, changed.path()))
        }
        RerunOrIgnore(path) => &format!(
            "run the job again, or if its records are the same, resume it with --ignore-changes {}",
            quoted(path)
        ),
        RaiseSplitSize => "raise --split-size, as in 64M",
        GiveHost => "check the path, or give --host",
        SaveForDryRun => "save it to a file for --dry-run",
        ShipHiddenFile(top) => &format!("if they need it, give --file {}", quoted(top)),
        ShipAndRename(path) => {
            let name = path.path().file_name().unwrap_or_default();
            &format!("give --file {}, and call it ./{}", shown(path), shown(name))
        }
        RenameGivenFile => "give --file one of them under another name",
        GiveStateDir => "give --state DIR",
        OtherStateDir(None) => "give --state another folder",
        OtherStateDir(Some(first)) => &format!("{}; {}", advice(first), advice(&OtherStateDir(None))),
        ListJobs => "see mr-jobtracker list, and check --state",
        WaitOrKill(job) => &format!("use mr-jobtracker wait {job}, or kill"),
        ResumeOrForceClean => "if it has ended there, resume it or use clean --force",
        SampleAgain => "make the file again with mr-split --sample",
    };
    advice.to_owned()
}
