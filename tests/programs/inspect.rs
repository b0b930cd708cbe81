//! What `mr-inspect` says of sound spills, beside what the usual tools say of their input.

use serde_json::{Value, json};

use crate::golden::blocks_of;
use crate::support::Sandbox;

/// `in` has a word of 500, a number and a serial number on each line. Every third word is `hot`.
fn with_words() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(6));
    let line = |serial| {
        let word = if serial % 3 == 0 { "hot".to_owned() } else { format!("w{}", random.u32(..500)) };
        format!("{word}\t{}\t{serial}\n", random.i32(-50..50))
    };
    sandbox.write("in", (0..60000).map(line).collect::<String>());
    sandbox
}

fn make_spill(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&format!("mr-map-spill in {flags} -o - | mr-merge - -o m"));
}

fn objects(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let printed = sandbox.ok(&format!("mr-inspect {arguments} --json"));
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_summary_has_each_partitions_count_and_keys() {
    let sandbox = with_words();
    for flags in ["--partitions 3", "--partitions 40 -r", "--partitions 2 --aggregate distinct:3"] {
        make_spill(&sandbox, flags);
        let summary = &objects(&sandbox, "summary m --all-keys")[0];
        for partition in summary["partitions"].as_array().unwrap() {
            let keys = sandbox.ok(&format!("mr-reduce m --partition {} | cut -f1", partition["partition"]));
            assert_eq!(partition["first_key"].as_str(), keys.lines().next(), "{flags}");
            assert_eq!(partition["last_key"].as_str(), keys.lines().last(), "{flags}");
            assert!(flags.contains("aggregate") || partition["records"] == keys.lines().count());
        }
    }
    make_spill(&sandbox, "--partitions 2");
    assert_eq!(objects(&sandbox, "summary - < m.spill")[0]["output_bytes"], sandbox.read("in").len());
    assert!(sandbox.ok("mr-inspect summary m").contains("-t '\\t' -k1,1 --partitions 2"));
}

#[test]
fn a_dump_selects_by_partition_block_key_and_count() {
    let sandbox = with_words();
    sandbox.write("cuts", "w2\nw31\n");
    for flags in ["--partitions 5", "--cuts cuts"] {
        make_spill(&sandbox, &format!("-k1,1 -k2,2n {flags}"));
        sandbox.same("mr-inspect dump m --parallel 4", "mr-reduce m");
        sandbox.same("mr-inspect dump --partition 1 --limit 7 - < m.spill", "mr-reduce m --partition 1 | sed -n 1,7p");
        for (selection, condition) in [
            ("--from w2 --to w31", r#"$1 >= "w2" && $1 <= "w31""#),
            ("--to w1", r#"$1 <= "w1""#),
            ("--from w45", r#"$1 >= "w45""#),
            (r"--from 'hot\t-7' --to $'hot\t3.0'", r#"$1 == "hot" && $2 >= -7 && $2 <= 3"#),
            ("--from x --to a", "0"),
        ] {
            sandbox.same(&format!("mr-inspect dump m {selection}"), &format!("mr-reduce m | awk '{condition}'"));
        }
    }
    let last = blocks_of(&sandbox.read("m.spill")).len() - 1;
    sandbox.same(&format!("for n in $(seq 0 {last}); do mr-inspect dump m --block $n; done"), "mr-reduce m");
    sandbox.fails("mr-inspect dump m --block 999", 2, &["m.spill", &format!("0 to {last}")]);
    sandbox.fails("mr-inspect dump m --partition 3", 2, &["m.spill", "0 to 2"]);
}

#[test]
fn find_names_the_blocks_that_hold_a_key() {
    let sandbox = with_words();
    for (flags, key, condition) in [
        ("--partitions 7", "hot", r#"$1 == "hot""#),
        ("--partitions 7 -r", "w4", r#"$1 == "w4""#),
        ("--partitions 7 -k1,1f -s", "W44", r#"$1 == "w44""#),
        ("--partitions 300 -k2,2n -k1,1 --partition-keys 2", "-3.0", "$2 == -3"),
    ] {
        make_spill(&sandbox, flags);
        let (matches, blocks) = (objects(&sandbox, &format!("find {key} m")), blocks_of(&sandbox.read("m.spill")));
        let count: u64 = matches.iter().map(|found| found["records"].as_u64().unwrap()).sum();
        assert_eq!(count, sandbox.ok(&format!("awk '{condition}' in")).lines().count() as u64, "{flags}");
        let [first, last] = ["first_block", "last_block"].map(|name| matches[0][name].as_u64().unwrap());
        assert_eq!(matches[0]["block_offset"], blocks[first as usize].extent.start);
        let in_blocks = format!("for n in $(seq {first} {last}); do mr-inspect dump m --block $n; done");
        let records = sandbox.ok(&format!("{in_blocks} | awk '{condition}'")).replace('\t', "\\t");
        assert_eq!(matches[0]["records"], records.lines().count());
        assert_eq!(matches[0]["first_records"], json!(records.lines().take(10).collect::<Vec<_>>()));
    }
    sandbox.fails("mr-inspect find 77 m", 1, &["no record", "'77'"]);
}

#[test]
fn skew_counts_keys_across_spills() {
    let sandbox = with_words();
    let expected = sandbox.ok("cut -f1 in | sort | uniq -c");
    for keys in ["-k1,1", "-k1,1 -k2,2n", "-k1,1V -k3,3"] {
        sandbox.ok(&format!("mr-map-spill in -S 1M {keys} --partitions 8 -o s; test -e s/00001.spill"));
        let skew = &objects(&sandbox, "skew s --top 4")[0];
        let heaviest = skew["heaviest_keys"].as_array().unwrap();
        assert_eq!((heaviest.len(), &heaviest[0]["key"], &skew["records"]), (4, &json!("hot"), &json!(60000)));
        for key in heaviest {
            assert!(expected.contains(&format!(" {} {}\n", key["records"], key["key"].as_str().unwrap())), "{key}");
        }
        let partition = &heaviest[0]["partition"];
        let size = sandbox.ok(&format!("mr-reduce s --partition {partition}")).len();
        assert_eq!(skew["partitions"][partition.as_u64().unwrap() as usize]["output_bytes"], size);
        assert!(skew["advice"][0].as_str().unwrap().contains("'hot' alone"));
    }
    sandbox.ok("mr-map-spill in -k3,3 --partitions 8 -o s; mr-inspect skew s | grep 'even enough'");
}

#[test]
fn diff_sees_records_and_not_their_layout() {
    let sandbox = with_words();
    sandbox.ok("cut -f1,2 in > a; sed '5d; 900s/$/x/; 40000p' a > b");
    make_spill(&sandbox, "--mapper 'cut -f1,2'");
    sandbox.ok("mr-map-spill a -S 200K -o a.d; mr-map-spill b -o b.d; mr-inspect diff a.d - < m.spill");
    sandbox.same(
        r"{ mr-inspect diff a.d b.d || test $? = 1; } | sed 's/partition 0: //; s/\\t/\t/'",
        "diff <(sort a) <(sort b) | grep '^[<>]' || true",
    );
    assert_eq!(sandbox.ok("mr-inspect diff a.d b.d --limit 1 || test $? = 1").lines().count(), 1);
    sandbox.fails("mr-map-spill b -r -o b.d; mr-inspect diff a.d b.d", 2, &["different settings"]);
}

#[test]
fn diff_finds_one_record_missing_from_a_stable_order() {
    let sandbox = with_words();
    sandbox.ok("mr-map-spill in -s -o a; sed 4d in | mr-map-spill -s -o b");
    let record = sandbox.ok("sed -n 4p in").replace('\t', "\\t");
    assert_eq!(sandbox.ok("mr-inspect diff a b || test $? = 1"), format!("< partition 0: {record}"));
}

#[test]
fn no_report_passes_a_control_code_on() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\x1b[2J\xc2\x9b\x7f\xff\t\x07\n".repeat(2));
    sandbox.ok(r"mr-map-spill in -o - | mr-merge - -o $'m\e'; mr-map-spill /dev/null -o empty");
    for command in ["summary", "dump --escape", r#"find "$(cut -f1 in | uniq)""#, "skew", "diff empty"] {
        for form in ["", "--json"] {
            let printed = sandbox.run(&format!(r"mr-inspect {command} $'m\e' {form}")).stdout;
            let printed = String::from_utf8(printed).unwrap();
            assert!(printed.contains("u{1b}[2J"), "{command}: {printed}");
            assert!(printed.chars().all(|c| !c.is_control() || "\t\n".contains(c)), "{command}: {printed}");
        }
    }
}

#[test]
fn a_record_with_many_copies_takes_no_memory() {
    let sandbox = Sandbox::new();
    sandbox.ok("{ yes $(seq -s. 300) || true; } | head -n 100000 | mr-map-spill -o m");
    assert_eq!(sandbox.ok("mr-inspect dump m | uniq -c | awk '{ print $1 }'"), "100000\n");
    assert!(sandbox.peak_memory("mr-inspect dump -S 1M m") < 17);
}
