//! Compressed input and output, beside each format's own program.

use crate::support::Sandbox;

const SKIPPABLE: &str = r"printf '\x5a\x2a\x4d\x18\x03\0\0\0abc'";

#[test]
#[ignore = "needs bgzip, bzip2, lz4, xz and zstd"]
fn each_formats_own_program_reads_what_is_written() {
    let sandbox = Sandbox::with_numbers(300_000);
    sandbox.ok("sort in > sorted; mr-map-spill in -o spills");
    let formats = [
        ("bgz", "bgzip", 1),
        ("GZ", "gzip", 9),
        ("zstd", "zstd", 19),
        ("bz2", "bzip2", 1),
        ("xz", "xz", 0),
        ("lz4", "lz4", 1),
    ];
    for (extension, program, level) in formats {
        sandbox.same(&format!("mr-sort in -o f.{extension}; {program} -dc < f.{extension}"), "cat sorted");
        sandbox.same(&format!("mr-reduce spills -o r.{extension}; cat r.{extension}"), &format!("cat f.{extension}"));
        sandbox.same(&format!("mr-sort -o e.{extension}; {program} -dc < e.{extension}; mr-sort e.{extension}"), ":");
        let leveled = format!("mr-sort in --compress-level {level} -o l.{extension}; {program} -dc < l.{extension}");
        sandbox.same(&leveled, "cat sorted");
        let differs = sandbox.read(&format!("l.{extension}")) != sandbox.read(&format!("f.{extension}"));
        assert_eq!(differs, program != "lz4", "{program}");
    }
    let job = "in -o out --overwrite --compress xz --compress-level 1 --partitions 2 --total-order";
    for run in ["mr-jobtracker run -q JOB", "mr-jobtracker run -q JOB", "mr-jobtracker run --dry-run JOB | bash"] {
        sandbox.same(&format!("{}; xz -dc out/part-0000[01].xz", run.replace("JOB", job)), "cat sorted");
    }
}

#[test]
#[ignore = "needs bgzip, bzip2, lz4, xz and zstd"]
fn what_each_formats_own_program_accepts_is_read() {
    let sandbox = Sandbox::with_numbers(30_000);
    for members in [
        "gzip < in; gzip < in; head -c 999 /dev/zero",
        "bgzip < in; gzip < in",
        "bzip2 < in; bzip2 < in; head -c 999 /dev/zero",
        "xz < in; head -c 8 /dev/zero; xz -T2 --block-size 9999 < in; head -c 512 /dev/zero",
        "SKIP; SKIP; zstd < in; SKIP; zstd --long=28 < in; SKIP",
        "SKIP; lz4 < in; SKIP; lz4 -BD -B4 < in; SKIP",
        "lz4 -l < in; lz4 < in",
        "lz4 -l < in; SKIP; lz4 -l < in",
    ] {
        sandbox.ok(&format!("{{ {}; }} > f", members.replace("SKIP", SKIPPABLE)));
        sandbox.same(&format!("mr-sort f; cat f | mr-sort # {members}"), "sort in in; sort in in");
        sandbox.same("mr-split --size 999 f | xargs mr-split --cat", "cat in in");
        sandbox.fails(&format!("echo other text >> f; mr-sort f # {members}"), 2, &["f: the ", "truncated"]);
    }
}

#[test]
fn a_skippable_frame_is_no_text() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.ok(&format!("{{ {SKIPPABLE}; printf 'b\\na' | mr-sort --compress zstd; }} | mr-sort")),
        "a\nb\n"
    );
    assert_eq!(sandbox.ok(&format!("{SKIPPABLE} | mr-sort")), "");
    sandbox.fails(&format!("{SKIPPABLE} | head -c 9 | mr-sort"), 2, &["truncated"]);
}

#[test]
fn bgzf_that_is_cut_between_blocks_is_truncated() {
    let sandbox = Sandbox::with_numbers(50_000);
    sandbox.ok("mr-sort in -o f.gz; head -c $(($(od -An -tu2 -j16 -N2 f.gz) + 1)) f.gz > cut.gz; gzip -t cut.gz");
    sandbox.fails("mr-sort cut.gz", 2, &["cut.gz", "truncated", "end marker"]);
    sandbox.fails("head -c -28 f.gz | mr-sort", 2, &["end marker"]);
}

#[test]
fn a_binary_format_is_refused_by_its_name_and_left_whole() {
    let sandbox = Sandbox::with_numbers(3);
    for (make, name) in [
        (r"printf 'BAM\1\0\0\0\0z\na\n'", "BAM"),
        (r"printf 'BCF\2\2\0\0\0z\na\n'", "BCF"),
        ("tar -c in", "tar archive"),
        ("gzip < in", "gzip data"),
    ] {
        sandbox.ok(&format!("{make} | gzip > f; cp f before"));
        for line in ["mr-sort f -o f", "mr-sort -m f -o f", "mr-map-spill f -o s"] {
            sandbox.fails(line, 2, &["f: ", name]);
        }
        sandbox.ok("cmp f before");
    }
    sandbox.write("t.parquet", b"PAR1\x15\x04\x15\x10\nb\na\nPAR1");
    sandbox.fails("mr-sort --csv t.parquet", 2, &["Parquet"]);
    sandbox.fails("mr-sort --jsonl t.parquet", 2, &["Parquet"]);
    sandbox.same("mr-sort t.parquet", "sort t.parquet");
    assert_eq!(sandbox.ok(r"printf 'PAR1\tx\nBAM\ty\n' | gzip | mr-sort"), "BAM\ty\nPAR1\tx\n");
}

#[test]
fn every_part_that_mr_streaming_writes_is_read() {
    let sandbox = Sandbox::with_numbers(30_000);
    for codec in ["Default", "Gzip", "BZip2", "ZStandard", "Snappy", "Lz4"] {
        let property = "mapreduce.output.fileoutputformat.compress";
        sandbox.ok(&format!(
            "mr-streaming -D {property}=true -D {property}.codec=org.apache.hadoop.io.compress.{codec}Codec \
             -input in -output {codec} -mapper cat -reducer cat -numReduceTasks 2"
        ));
        sandbox.same(&format!("mr-sort {codec}/part-* | tr -d '\\t'"), "sort in");
        sandbox
            .same(&format!("mr-jobtracker run -q {codec} -o o{codec} --split-size 9K; cut -f1 o{codec}/*"), "sort in");
    }
    sandbox.same("mr-sort in -o o.DEFLATE; mr-sort in -o o.Snappy; mr-sort o.*", "sort in in");
    sandbox.same("for name in t.lz4 t.snappy t.deflate; do cp in $name; done; mr-sort t.*", "sort in in in");
}

#[test]
fn a_level_that_the_codec_lacks_is_refused_before_any_work() {
    let sandbox = Sandbox::with_numbers(3);
    sandbox.fails("mr-sort in -o f.gz --compress-level 10", 2, &["1 to 9"]);
    sandbox.fails("mr-sort in -o f --compress-level 3", 2, &["--compress CODEC"]);
    sandbox.fails("mr-jobtracker run in -o f --compress lz4 --compress-level 3", 2, &["only one level"]);
    assert_eq!(sandbox.listing(), "in");
}
