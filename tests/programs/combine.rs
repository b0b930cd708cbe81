//! `--combiner`.

use crate::support::Sandbox;

/// Prints its sums in the order of a hash table.
const SUM: &str = r#"'awk -F"\t" "{ n[\$1] += \$2 } END { for (k in n) print k FS n[k] }"'"#;

fn with_pairs() -> Sandbox {
    let sandbox = Sandbox::with_numbers(60_000);
    sandbox.ok("awk '{ print $1 % 500 \"\\t\" 1 }' in > pairs; seq 0 499 | sed 's/$/\t120/' | sort > expected");
    sandbox
}

#[test]
fn a_combiner_runs_at_each_spill_and_in_merges_and_may_reorder() {
    let sandbox = with_pairs();
    sandbox.ok(&format!("mr-map-spill pairs -S 16K --partitions 3 --combiner {SUM} -o s"));
    let [spills, records] = ["ls s/*.spill", "mr-reduce s"]
        .map(|list| sandbox.ok(&format!("{list} | wc -l")).trim().parse::<u32>().unwrap());
    assert!(spills > 3 && records <= 500 * spills);
    sandbox.same(
        &format!("mr-merge s --combiner {SUM} -o m; mr-inspect verify m >&2; mr-reduce m | sort"),
        "cat expected",
    );
    sandbox.same(&format!("mr-map-spill pairs --combiner {SUM} -o - | mr-reduce -"), "cat expected");
    let job = format!(
        "mr-jobtracker run pairs -o out -S 32K --split-size 200K --combiner {SUM} --reducer {SUM} --json > report"
    );
    sandbox.same(&format!("{job}; grep -q '\"map merges\":2' report; sort out/*"), "cat expected");
}

#[test]
fn a_combiner_may_drop_keys_but_not_change_them() {
    let sandbox = with_pairs();
    sandbox.same("mr-map-spill pairs --combiner 'grep -v 1.1' -o - | mr-reduce -", "grep -v 1.1 pairs | sort");
    for combiner in ["uniq -c", "sed 2s/^/x/", "cat; echo extra"] {
        sandbox.fails(
            &format!("mr-map-spill pairs --combiner '{combiner}' -o s"),
            2,
            &["combiner wrote a key that it was not given"],
        );
    }
    sandbox.fails("mr-map-spill pairs -s --combiner cat -o s", 2, &["input order"]);
    assert!(!sandbox.path("s").exists());
}
