//! `--aggregate`, beside a slow and obvious computation.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::Sandbox;

fn cents(amount: i64) -> String {
    format!("{}{}.{:02}", if amount < 0 { "-" } else { "" }, amount.abs() / 100, amount.abs() % 100)
}

#[test]
fn aggregates_are_those_of_a_table_in_memory() {
    let sandbox = Sandbox::new();
    for seed in rounds(25) {
        let random = &mut Rng::with_seed(seed);
        let (keys, values) = (pick(random, &[1, 20, 5000]), pick(random, &[3, 100_000]));
        let (mut input, mut groups) = (String::new(), BTreeMap::<_, Vec<Option<i64>>>::new());
        for _ in 0..pick(random, &[10, 20_000]) {
            let key = (format!("k{}", random.u32(..keys)), random.u8(..2));
            let value = (random.u8(..10) > 0).then(|| random.i64(-values..values));
            let (before, after) = (pick(random, &["", " "]), pick(random, &["", " ", "\r"]));
            input += &format!("{}\t{}\t{before}{}{after}\n", key.1, key.0, value.map(cents).unwrap_or_default());
            groups.entry(key).or_default().push(value);
        }
        let row = |((name, digit), all): (&(String, u8), &Vec<Option<i64>>)| {
            let values = || all.iter().flatten().copied();
            let [sum, min, max] =
                [values().reduce(|a, b| a + b), values().min(), values().max()].map(|value| value.map(cents));
            let (sum, distinct) = (sum.unwrap_or("0".into()), values().collect::<BTreeSet<_>>().len());
            format!(
                "{name}\t{digit}\t{}\t{sum}\t{}\t{distinct}\t{}\n",
                all.len(),
                min.unwrap_or_default(),
                max.unwrap_or_default()
            )
        };
        sandbox.write("in", input);
        sandbox.write("expected", groups.iter().map(row).collect::<String>());
        let flags = format!("-k2,2 -k1,1{} --aggregate count,sum:3,min:3,distinct:3,max:3", pick(random, &["", "n"]));
        let stages = format!(
            "mr-map-spill in {flags} {} -o s; mr-merge s --factor 3 -o m; mr-inspect verify m >&2",
            resources(random)
        );
        sandbox.same(&format!("{stages}; mr-reduce m {} # seed {seed}", resources(random)), "cat expected");
        sandbox.same(
            &format!(
                "mr-jobtracker run -q in -o out --overwrite {flags} --split-size 40K --partitions 3; sort out/part-*"
            ),
            "cat expected",
        );
    }
}

#[test]
fn means_travel_as_sums_and_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t1\na\t2\na\t\nb\t\na\t1e1\n");
    assert_eq!(
        sandbox.ok("mr-jobtracker run -q in -o out --split-size 8 --aggregate mean:2,count; cat out/*"),
        "a\t4.3333333333\t4\nb\t\t1\n"
    );
}

#[test]
fn keys_that_compare_equal_are_one_row_with_their_least_spelling() {
    let sandbox = Sandbox::new();
    let script =
        "printf '1.0\\n01\\n1\\n2\\n' | mr-map-spill -nr --aggregate count -o - | mr-reduce - --reducer 'tr \"\\t\" ='";
    assert_eq!(sandbox.ok(script), "2=1\n01=3\n");
}

#[test]
fn what_is_no_number_is_an_error_that_names_the_record() {
    let sandbox = Sandbox::new();
    sandbox.fails(
        "printf 'a\\t1\\nb\\t1x5\\n' | mr-map-spill --aggregate sum:2 -o s",
        2,
        &["field 2", "b\\t1x5", "not a number"],
    );
    sandbox.fails("echo a,1 | mr-map-spill --aggregate sum:2 -o s", 2, &["field 2", "-t"]);
    sandbox.fails("mr-map-spill --aggregate mode:2 -o s", 2, &["mean:F"]);
}

#[test]
fn one_giant_group_needs_no_more_memory() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 2000000 | sed 's/^/k\t/' > in");
    assert!(sandbox.peak_memory("mr-map-spill -S 4M --aggregate distinct:2,sum:2 in -o s") <= 20);
    assert!(sandbox.peak_memory("mr-reduce -S 4M s -o out") <= 20);
    assert_eq!(sandbox.read("out"), b"k\t2000000\t2000001000000\n");
}
