//! `--aggregate` and `--per-group` in every program, beside Python.

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::{Sandbox, repository};

#[test]
fn groups_are_as_python_makes_them_in_every_program() {
    let sandbox = Sandbox::new();
    for seed in rounds(12) {
        let random = &mut Rng::with_seed(seed);
        let (rows, groups) = (pick(random, &[1, 50, 6000]), pick(random, &[1, 10, 3000]));
        let script = repository().join("tests/groups.py");
        let wanted = sandbox.ok(&format!("python3 {} {seed} {rows} {groups}", script.display()));
        let aggregate = format!("--by city --aggregate {}", wanted.trim());
        let [same, top] = ["aggregated", "top"].map(|name| format!("| diff - {name}.csv # seed {seed}"));
        for input in ["--csv in.csv", "--tsv --quotes in.tsv", "--jsonl in.jsonl"] {
            sandbox.ok(&format!("mr-sort {input} {aggregate} --output-format csv {} {same}", resources(random)));
        }
        let per_group = "--csv --by city --by day:desc -s --per-group 3";
        sandbox.ok(&format!("cat in.csv | mr-sort {per_group} {} {top}", resources(random)));
        sandbox.ok(&format!("mr-sort --csv --by city --by day:desc -s in.csv | mr-sort -m {per_group} {top}"));
        for (flags, same) in [(format!("--csv {aggregate}"), &same), (per_group.to_owned(), &top)] {
            sandbox.ok(&format!(
                "mr-map-spill in.csv {flags} -S 200K -o spills; mr-merge spills -o - | mr-reduce - {same}"
            ));
            sandbox.ok(&format!("rm -r spills; mr-map-spill in.csv {flags} --partitions 3 -o spills"));
            sandbox
                .ok("for tool in verify summary dump skew; do mr-inspect $tool spills > /dev/null; done; rm -r spills");
            let job = format!(
                "mr-jobtracker run -q in.csv {flags} -o out --overwrite --split-size 40K --total-order --partitions 3"
            );
            sandbox.ok(&format!("{job}; cat out/part-* {same}"));
            sandbox.ok(&format!("{job} --dry-run > script; rm -r out; bash script; cat out/part-* {same}"));
        }
    }
}

#[test]
fn rows_come_in_the_format_of_the_input_so_that_commands_chain() {
    let sandbox = Sandbox::new();
    sandbox.write("csv", "City;Amount\nOslo;1,5\n\"a;b\";2\nOslo;3\n");
    sandbox.write("jsonl", "{\"k\":1,\"v\":[1]}\n{\"k\":\"1\",\"v\":\"a\\\"\"}\n{\"v\":2}\n");
    let sums = "--csv --by city --aggregate count,sum:amount";
    let lines = "Oslo\t2\t4.5\na;b\t1\t2\n";
    assert_eq!(sandbox.ok(&format!("mr-sort {sums} csv")), "City;count;sum_Amount\nOslo;2;4,5\n\"a;b\";1;2\n");
    assert_eq!(sandbox.ok(&format!("mr-sort {sums} csv --output-format lines")), lines);
    assert_eq!(
        sandbox.ok(&format!("mr-sort {sums} csv --output-format tsv")),
        format!("City\tcount\tsum_Amount\n{}", lines.replace('.', ","))
    );
    for format in ["csv", "tsv", "jsonl"] {
        let total = format!(
            "mr-sort --{format} --by count:desc --aggregate first:city,max:sum_amount --output-format lines --head 1"
        );
        assert_eq!(sandbox.ok(&format!("mr-sort {sums} csv --output-format {format} | {total}")), "2\tOslo\t4.5\n");
    }
    assert_eq!(sandbox.ok(&format!("mr-map-spill {sums} csv -o s; mr-reduce s --reducer cat")), lines);
    assert_eq!(sandbox.ok("mr-reduce s --output-format lines"), lines);
    assert_eq!(sandbox.ok(&format!("mr-jobtracker run -q {sums} csv -o out --reducer cat; cat out/part-*")), lines);
    assert_eq!(
        sandbox.ok("mr-sort --jsonl --by k --aggregate last:v jsonl"),
        "{\"k\":null,\"last_v\":2}\n{\"k\":1,\"last_v\":[1]}\n{\"k\":\"1\",\"last_v\":\"a\\\"\"}\n"
    );
    assert_eq!(sandbox.ok("head -1 csv | mr-sort --csv --by city --aggregate count"), "City;count\n");
    sandbox.fails(
        r"printf 'k\n\xe9\n' | mr-sort --csv --by k --aggregate count --output-format jsonl",
        2,
        &["not UTF-8"],
    );
    sandbox.fails("mr-sort --csv csv --aggregate count", 2, &["--by NAME"]);
}

#[test]
fn keys_by_value_come_back_as_they_were_written() {
    let (sandbox, keys) =
        (Sandbox::new(), "|-inf|-1234567890123456789012.5|0|0.50|007|7|2026-03-14|2026-03-14T10:00:00.5|\u{1}|text");
    sandbox.write("in", keys.split('|').fold("k,x\n".to_owned(), |all, key| all + key + ",1\n"));
    let listed = "--by x --aggregate count in | tail -n +2 | cut -d, -f1";
    assert_eq!(sandbox.ok(&format!("mr-sort --csv --by k {listed} | paste -sd'|'")).trim_end(), keys);
    assert_eq!(sandbox.ok(&format!("mr-sort --csv --by k:desc {listed} | tac | paste -sd'|'")).trim_end(), keys);
}

#[test]
fn plain_lines_are_grouped_by_their_words() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "x  b 4\ny a 1\nz b 1\nz b 1\n");
    assert_eq!(sandbox.ok("mr-sort -k2,2 --aggregate p75:3,first:1 in"), "a\t1\ty\nb\t2.5\tx\n");
    assert_eq!(sandbox.ok("mr-sort --aggregate count in | tail -1"), "z b 1\t2\n");
    assert_eq!(sandbox.ok("mr-sort -k2,2 --aggregate count --output-format csv in"), "field2,count\na,1\nb,3\n");
    assert_eq!(sandbox.ok("mr-sort -k2b,2 -k3,3n --per-group 2 in"), "y a 1\nz b 1\nz b 1\n");
    assert_eq!(sandbox.ok("mr-sort -k2b,2 -k3,3n --per-group 1 --group-keys 2 in"), "y a 1\nz b 1\nx  b 4\n");
    assert_eq!(sandbox.ok("seq 3 | sed 'p;p' | mr-sort -nr --per-group 2 --head 3"), "3\n3\n2\n");
    sandbox.fails("mr-sort -k1,1 --per-group 1 --group-keys 2 in", 2, &["--group-keys"]);
    sandbox.fails("mr-sort -k1,1 --aggregate p101:3 in", 2, &["p100:F"]);
    sandbox.fails("mr-map-spill -k1,1 -k2,2 --per-group 1 --partition-keys 2 in -o s", 2, &["--partition-keys"]);
    sandbox.ok("for name in a b; do mr-map-spill -t ' ' --aggregate first:2 in -o $name; done");
    sandbox.fails("mr-reduce a b", 2, &["no input order"]);
}

#[test]
fn one_giant_group_has_its_median_within_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 3000000 | sed 's/^/k /' > in");
    let line = "mr-sort -S 8M -k1,1 --aggregate median:2,p99:2,sum:2 in";
    assert_eq!(sandbox.ok(line), "k\t1500000.5\t2970000.01\t4500001500000\n");
    assert!(sandbox.peak_memory(line) <= 8 + 16);
}

#[test]
fn the_flags_that_read_a_table_also_read_its_rows() {
    let sandbox = Sandbox::new();
    for (flags, input, rows) in [
        ("--csv --decimal ,", "k;v\na;1,125\na;0,5\n", "k;max_v\na;1,125\n"),
        ("--csv", "k,v\na,\"1,5\"\n,\"\"\n", "k,max_v\n,\"\"\na,\"1,5\"\n"),
        ("--tsv --no-quotes", "k\tv\n\"a\t1\n", "k\tmax_v\n\"a\t1\n"),
        (r"--csv --escape '\'", "k,v\n\\N,2\nc\\\\d\\,,1\n", "k,max_v\n\\N,2\nc\\\\d\\,,1\n"),
        ("--jsonl", "{\"k\":\"é\\ud83d\\n\",\"v\":1}\n", "{\"k\":\"é\\ud83d\\n\",\"max_v\":1}\n"),
    ] {
        sandbox.write("in", input);
        assert_eq!(sandbox.ok(&format!("mr-sort {flags} --by k --aggregate max:v in | tee out")), rows);
        assert_eq!(
            sandbox.ok(&format!("mr-sort {flags} --by k --aggregate max:max_v out")),
            rows.replace("max", "max_max")
        );
    }
    let counts = "printf 'count,v\\n5,NA\\n5,?\\n' | mr-sort --csv --by count --null ? --aggregate count,distinct:v";
    assert_eq!(sandbox.ok(counts), "count,count_2,distinct_v\n5,2,1\n");
}
