//! `--shards`, and `-u --keep-order`.

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::Sandbox;

#[test]
fn shards_concatenate_to_the_result_and_differ_by_at_most_one_record() {
    for seed in rounds(20) {
        let random = &mut Rng::with_seed(seed);
        let (sandbox, count) = (Sandbox::with_numbers(pick(random, &[0, 2, 1000, 90_000])), pick(random, &[1, 3, 16]));
        let flags =
            pick(random, &["", "-u -k1.1,1.3", "--shuffle --seed 1", "-u --shuffle --seed 1", "--head 50", "--count"]);
        sandbox.ok(&format!("mr-sort in {flags} {} --shards {count} -o out # seed {seed}", resources(random)));
        sandbox.same("cat out/*", &format!("mr-sort in {flags}"));
        let sizes: Vec<u32> =
            sandbox.ok("for part in out/*; do wc -l < $part; done").lines().map(|size| size.parse().unwrap()).collect();
        assert_eq!(sizes.len(), count);
        assert!(sizes.iter().max().unwrap() - sizes.iter().min().unwrap() <= 1, "{sizes:?}");
    }
}

#[test]
fn shards_have_weights_a_header_a_suffix_and_compression() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"{ echo n,text; seq 1000 | sed 's/$/,"a\nb"/'; } > in"#);
    sandbox.ok("mr-sort --csv --by n in --shards 90,10 --part-suffix .csv --compress gzip -o out");
    assert_eq!(sandbox.ok("ls out | xargs"), "part-00000.csv.gz part-00001.csv.gz\n");
    sandbox.same("zcat out/part-00000.csv.gz", "head -1801 in");
    sandbox.same("zcat out/part-00001.csv.gz", "head -1 in; tail -200 in");
    sandbox.ok("mr-sort --csv --by n out/* --shards 1 --part-suffix .csv.gz -o out");
    sandbox.same("ls out; zcat out/*", "echo part-00000.csv.gz; cat in");
}

#[test]
fn shards_appear_whole_or_not_at_all_and_replace_only_shards() {
    let sandbox = Sandbox::with_numbers(50_000);
    sandbox.ok("sort in > sorted; echo 0 >> sorted; mr-sort in --shards 2 -o out; cp -r out before");
    for output in ["out", "new"] {
        sandbox.fails(&format!("mr-sort -m sorted --shards 4 -o {output}"), 2, &["disorder"]);
        sandbox.fails(&format!("ulimit -f 20; mr-sort in --shards 4 -o {output}"), 2, &["ulimit -f"]);
    }
    sandbox.ok("diff -r out before; rm -r before sorted; touch out/notes");
    sandbox.fails("mr-sort in --shards 4 -o out", 2, &["out exists"]);
    sandbox.fails("mr-sort in --shards 4 -o in", 2, &["in exists"]);
    assert_eq!(sandbox.listing(), "in out out/notes out/part-00000 out/part-00001");
}

#[test]
fn the_first_of_each_key_stays_in_input_order_as_with_awk() {
    let sandbox = Sandbox::new();
    for seed in rounds(12) {
        let random = &mut Rng::with_seed(seed);
        let (count, kinds) = (pick(random, &[0, 30, 40_000]), pick(random, &[3, 300, 30_000]));
        sandbox.write(
            "in",
            (0..count).map(|_| format!("{} {}\n", random.u32(..kinds), random.u8(..3))).collect::<String>(),
        );
        let sort = format!("mr-sort -u --keep-order {}", resources(random));
        sandbox.same(&format!("{sort} in"), "awk '!seen[$0]++' in");
        sandbox.same(&format!("tac in | {sort} -k1,1n - in"), "tac in | awk '!seen[$1]++' - in");
        sandbox.same(&format!("{sort} -r --head 5 in"), "awk '!seen[$0]++ && ++n <= 5' in");
    }
    sandbox.write("csv", "k,v\n\"z\n\",1\na,2\n\"z\n\",3\n");
    assert_eq!(sandbox.ok("mr-sort --csv -u --keep-order --by k csv"), "k,v\n\"z\n\",1\na,2\n");
    sandbox.write("jsonl", "{\"k\":2}\n{\"x\":1}\n{\"k\":1}\n{}\n{\"k\":2}\n");
    sandbox.same("mr-sort --jsonl -u --keep-order --by k jsonl", "head -4 jsonl");
}

#[test]
fn the_parts_of_a_job_and_of_its_script_take_a_suffix() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 100 > in");
    for (flags, ending, read) in [
        ("--part-suffix '.a b'", ".a b", "cat"),
        ("--part-suffix .txt.gz", ".txt.gz", "zcat"),
        ("--part-suffix .txt --compress gzip", ".txt.gz", "zcat"),
        ("--part-suffix .gz --compress none", ".gz", "cat"),
    ] {
        let job = format!("mr-jobtracker run -q in -o out --overwrite {flags}");
        for line in [format!("rm -rf out; {job}; {job}"), format!("{job} --dry-run | bash")] {
            sandbox.same(&format!("{line}; {read} 'out/part-00000{ending}'"), "sort in");
        }
    }
    sandbox.fails("mr-jobtracker run -q in -o other --part-suffix /x", 2, &["--part-suffix"]);
}
