//! `mr-inspect`, and what becomes of a spill whose bytes have changed.

use crate::support::Sandbox;

fn with_spill() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "pear\t3\napple\t1\nfig\t\x1b[2J\napple\t1\n");
    sandbox.ok("mr-map-spill in --partitions 2 -o - | mr-merge - -o m");
    sandbox
}

#[test]
fn summary_and_dump_show_what_was_written() {
    let sandbox = with_spill();
    let summary: serde_json::Value = serde_json::from_str(&sandbox.ok("mr-inspect summary --json m.spill")).unwrap();
    assert_eq!((&summary["records"], &summary["output_bytes"]), (&4.into(), &sandbox.read("in").len().into()));
    assert!(sandbox.ok("mr-inspect summary m").contains("-t '\\t' -k1,1 --partitions 2"));
    sandbox.same("mr-inspect dump m", "mr-reduce m");
    sandbox.same("mr-inspect dump --partition 1 --limit 1 - < m.spill", "mr-reduce m --partition 1 | sed -n 1p");
    assert!(sandbox.ok("mr-inspect dump --escape m").contains("fig\\t\\u{1b}[2J\n"));
}

#[test]
fn every_changed_or_missing_byte_is_noticed() {
    let sandbox = with_spill();
    for name in ["m.spill", "m.index"] {
        let sound = sandbox.read(name);
        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 1 << (at % 8);
            for bytes in [&flipped[..], &sound[..at]] {
                sandbox.write(name, bytes);
                let status = |program, arguments: &[&str]| {
                    sandbox.command(program).args(arguments).output().unwrap().status.code()
                };
                assert_eq!(status("mr-inspect", &["verify", "m"]), Some(1), "{name} at {at}");
                assert_eq!(status("mr-reduce", &["m"]), Some(2), "{name} at {at}");
            }
        }
        sandbox.write(name, sound);
    }
    sandbox.ok("mr-inspect verify m");
}

#[test]
fn an_index_belongs_to_one_spill_and_can_be_rebuilt() {
    let sandbox = with_spill();
    sandbox.fails("mr-merge m -o other; cp other.index m.index; mr-reduce m", 2, &["m.spill", "another spill"]);
    sandbox.fails("rm m.index; mr-reduce m", 2, &["m.index is missing", "mr-merge - -o NAME < m.spill"]);
    sandbox.same("mr-merge - -o m < m.spill; mr-reduce m", "mr-reduce other");
}

#[test]
fn sound_blocks_in_the_wrong_order_are_noticed() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq -w 100000 | mr-map-spill --spill-compression never -o - > s");
    let spill = sandbox.read("s");
    let starts: Vec<_> = (0..spill.len()).filter(|&at| spill[at..].starts_with(b"MRKB")).collect();
    let [a, b, c] = [starts[1], starts[2], starts[3]];
    sandbox.write("s", [&spill[..a], &spill[b..c], &spill[a..b], &spill[c..]].concat());
    for threads in [1, 4] {
        sandbox.fails(&format!("mr-reduce -S 100K --parallel {threads} - < s"), 2, &["standard input"]);
    }
    sandbox.write("s", [&spill[..a], &spill[b..]].concat());
    sandbox.fails("mr-reduce - < s", 2, &["do not add up"]);
}

#[test]
fn a_fetch_checks_what_it_copies() {
    let sandbox = Sandbox::with_numbers(5000);
    sandbox.ok("mr-map-spill in -o s; printf X | dd of=s/00000.spill bs=1 seek=800 conv=notrunc status=none");
    sandbox.fails("mr-fetch --partition 0 s -o f", 2, &["s/00000.spill", "offset", "checksum"]);
    assert!(!sandbox.path("f").exists());
}
