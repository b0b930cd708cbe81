//! Whole jobs on this machine.

use crate::support::Sandbox;

#[test]
fn a_job_leaves_its_parts_and_nothing_else() {
    let sandbox = Sandbox::with_numbers(20_000);
    sandbox.same("mr-jobtracker run -q in -o out --partitions 2 --split-size 10K; sort -m out/part-*", "sort in");
    assert_eq!(sandbox.ok("stat -c %a state/mrkit/job-*; rm -r state"), "700\n");
    assert_eq!(sandbox.listing(), "in out out/_SUCCESS out/part-00000 out/part-00001");
}

#[test]
fn the_parts_do_not_depend_on_memory_or_slots() {
    let sandbox = Sandbox::with_numbers(100_000);
    let job = |conditions| {
        format!(
            "mr-jobtracker run -q in -o out --overwrite -k1.1,1.2 -s --partitions 3 --split-size 200K --compress gzip {conditions}; cksum out/*"
        )
    };
    sandbox.same(&job("-S 64K --slots 5"), &job("-S 1G --slots 1"));
    sandbox.same("zcat out/part-*.gz | sort -s -k1.1,1.2", "sort -s -k1.1,1.2 in");
}

#[test]
fn inputs_may_be_folders_pipes_and_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p d/sub; echo a > d/a; echo b | gzip > d/sub/b.gz; echo no | tee d/_x > d/.y; : > empty");
    let report = sandbox.job("d - <(echo d) -o out <<< c");
    assert_eq!(
        (sandbox.ok("cat out/*"), &report["counters"]["mrkit"]["input files skipped"]),
        ("a\nb\nc\nd\n".into(), &2.into())
    );
    assert_eq!(sandbox.ok("mr-jobtracker run -q empty -o none --reducer 'wc -l'; cat none/*"), "0\n");
    sandbox.fails("mr-jobtracker run absent -o x", 2, &["absent", "No such file"]);
    assert_eq!(sandbox.ok("mr-jobtracker list | wc -l; find state -name 'stream-*'"), "2\n");
}

#[test]
fn only_a_jobs_output_is_overwritten_and_only_at_commit() {
    let sandbox = Sandbox::with_numbers(3);
    sandbox.fails(
        "mr-jobtracker run -q in -o out; mr-jobtracker run in -o out --mapper 'touch $TMPDIR/ran'",
        2,
        &["out exists", "--overwrite"],
    );
    assert_eq!(sandbox.ok("mr-jobtracker run in -o out --overwrite --mapper false 2> /dev/null || echo $?; cat out/*; ls -A tmp | grep -c ran || :"), "1\n0\n1\n2\n0\n");
    assert_eq!(sandbox.ok("mr-jobtracker run -q out -o out/ --overwrite --reducer 'tail -1'; cat out/*"), "2\n");
    sandbox.fails(
        "echo mine > out/notes; mr-jobtracker run in -o out --overwrite",
        2,
        &["not just the output of a job"],
    );
    sandbox.fails("mr-jobtracker run in -o in --overwrite", 2, &["not just the output of a job"]);
}

#[test]
fn map_only_parts_are_in_input_order() {
    let sandbox = Sandbox::with_numbers(5000);
    sandbox
        .same("mr-jobtracker run -q in -o out --map-only --mapper 'tr 1 x' --split-size 5K; cat out/*", "tr 1 x < in");
    assert_eq!(
        sandbox.ok("mr-jobtracker run -q in -o z --map-only --compress zstd; ls z; mr-sort z/part-* | wc -l"),
        "_SUCCESS\npart-00000.zst\n5000\n"
    );
}

#[test]
fn commands_know_their_task_and_find_their_files() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bin/tag.sh",
        "#!/bin/bash\nsed \"s|$| $(cat table) ${MR_INPUT_FILE##*/} $MR_TASK_ID $MR_ATTEMPT $WORD|\"\n",
    );
    sandbox.ok("chmod +x bin/tag.sh; mkdir data; echo T > data/table; echo 1 > a; echo 2 > b");
    let report = sandbox.job("a b -o out --mapper ./bin/tag.sh --file data/table --env WORD=w --reducer 'cat; echo $MR_JOB_ID $MR_PARTITION'");
    assert_eq!(
        sandbox.ok("cat out/*"),
        format!("1 T a map-00000 1 w\n2 T b map-00000 1 w\n{} 0\n", report["job"].as_str().unwrap())
    );
    sandbox.fails("cd data; mr-jobtracker run ../a -o out --mapper 'bash ../bin/tag.sh'", 2, &["--file ../bin/tag.sh"]);
}

#[test]
fn only_winning_attempts_count() {
    let sandbox = Sandbox::with_numbers(1000);
    let mapper = "'cat; echo reporter:counter:Ours,maps,1 >&2; echo reporter:counter:odd >&2; [ $MR_ATTEMPT = 2 ]'";
    let counters =
        &sandbox.job(&format!("in -o out --split-size 2K --mapper {mapper} --reducer 'head -7'"))["counters"];
    let count = |name: &str| counters["mrkit"][name].as_u64().unwrap();
    assert_eq!((&counters["Ours"]["maps"], count("failed attempts"), count("map spills")), (&2.into(), 2, 2));
    assert_eq!(
        ["map input records", "map output records", "shuffle records", "output records"].map(count),
        [1000, 1000, 1000, 7]
    );
    assert!(
        sandbox
            .ok("mr-jobtracker logs $(cd state/mrkit; echo job-*) map-1")
            .starts_with("map-00001.1: reporter:counter:odd\n")
    );
}

#[test]
fn a_failure_says_what_where_and_how_to_replay_it() {
    let sandbox = Sandbox::with_numbers(3);
    let failed = sandbox.run("mr-jobtracker run in -o out --env KEY=hunter2 --reducer 'echo \"no good: $KEY\" >&2; exit 7' --mapper 'sed s/^/x/' --state 'my state'");
    let message = String::from_utf8(failed.stderr).unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert!(
        ["reduce-00000 on localhost", "status 7", "| no good: $KEY"].iter().all(|words| message.contains(words)),
        "{message}"
    );
    assert_eq!(
        sandbox.ok("grep -rl hunter2 'my state' tmp | xargs -d '\\n' -n1 basename; ls -A | xargs"),
        "settings.json\nin my state tmp\n"
    );

    let replay = message.split("to run it here: ").nth(1).unwrap().trim();
    assert_eq!(
        sandbox.ok(&format!("{replay} 2> /dev/null || echo $?; rm -r tmp/*; {replay} --print-input")),
        "1\nx0\nx1\nx2\n"
    );
    sandbox.same(&format!("{} --print-input", replay.replace("reduce-00000", "map-0")), "cat in");
    assert_eq!(sandbox.ok(&replay.replace("reduce-00000", "map-0")), "x0\nx1\nx2\n");
    assert!(
        sandbox
            .ok("mr-jobtracker run in -o out --mapper 'grep absent' 2>&1 || :")
            .contains("{ grep ... || [ $? = 1 ]; }")
    );
}

#[test]
fn a_key_field_that_no_map_has_fails_the_job() {
    let sandbox = Sandbox::with_numbers(100);
    sandbox.fails("mr-jobtracker run in -o out -k2,2 --split-size 100", 1, &["field 2", "-t"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_dry_run_prints_commands_that_do_the_same() {
    let sandbox = Sandbox::with_numbers(5000);
    sandbox.write("second", "x\n");
    for flags in [
        "--mapper \"tr 1 \\\"'\\\"\" -t \"'\" --aggregate count --partitions 3",
        "-n --total-order --partitions 2 --reducer uniq",
        "second --map-only --mapper 'rev; echo $MR_INPUT_FILE'",
    ] {
        let job = format!("mr-jobtracker run -q in --split-size 8K {flags}");
        sandbox.same(
            &format!("{job} -o 'a b' --dry-run > script; test ! -e 'a b'; bash script; cat 'a b'/*; rm -r 'a b'"),
            &format!("{job} -o out --overwrite; cat out/*"),
        );
    }
}

#[test]
fn an_output_inside_the_input_is_not_read() {
    let sandbox = Sandbox::new();
    let job = "mr-jobtracker run -q d -o d/out --aggregate count --overwrite";
    assert_eq!(sandbox.ok(&format!("mkdir d; echo a > d/a; {job}; {job}; {job} --resume; cat d/out/*")), "a\t1\n");
}
