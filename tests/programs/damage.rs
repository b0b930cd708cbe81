//! What becomes of a spill whose bytes have changed: who notices, and what a salvage keeps.

use std::ops::Range;

use serde_json::{Value, json};

use crate::golden::{StoredBlock, blocks_of, crc};
use crate::support::Sandbox;

fn with_spill() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "pear\t3\napple\t1\nfig\t2\napple\t1\n");
    sandbox.ok("mr-map-spill in --partitions 2 -o - | mr-merge - -o m");
    sandbox
}

/// `m` has three blocks. The last record of the second ends in a sound block that would be in order after it.
fn with_block_in_a_record() -> Sandbox {
    let sandbox = Sandbox::new();
    let make = "mr-map-spill in -s --partition-field 1 --partitions 3 -o - | mr-merge - -o";
    let mut decoys = (0..).map(|number| {
        sandbox.write("in", format!("2\t{number}\n"));
        sandbox.ok(&format!("{make} sibling"));
        let spill = sandbox.read("sibling.spill");
        spill[blocks_of(&spill)[0].extent.clone()].to_vec()
    });
    let decoy = decoys.find(|block| !block.contains(&b'\n')).unwrap();
    sandbox.write("in", [b"0\tMRKE MRKSPILL\n1\t", &decoy[..], b"\n2\tlast\n"].concat());
    sandbox.ok(&format!("{make} m"));
    sandbox
}

/// Every way to spoil one byte, with the bytes that it touches.
fn spoilings(sound: &[u8]) -> impl Iterator<Item = (Vec<u8>, Range<usize>)> {
    (0..sound.len()).flat_map(move |at| {
        let mut flipped = sound.to_vec();
        flipped[at] ^= 1 << (at % 8);
        [(flipped, at..at + 1), (sound[..at].to_vec(), at..sound.len())]
    })
}

/// Checks that a salvage of `m` has exactly the blocks of `sound` that are not `touched`, and is marked if need be.
fn check_salvage(sandbox: &Sandbox, sound: &[u8], touched: Range<usize>) {
    let output = sandbox.command("mr-inspect").args("salvage m --like sibling -o -".split(' ')).output().unwrap();
    let blocks = blocks_of(sound);
    let is_touched = |extent: &Range<usize>| extent.start < touched.end && touched.start < extent.end;
    let bytes = |file: &[u8], block: &StoredBlock| file[block.extent.clone()].to_vec();
    let intact: Vec<_> = blocks.iter().filter(|block| !is_touched(&block.extent)).map(|b| bytes(sound, b)).collect();
    let context = format!("{touched:?}: {}", String::from_utf8_lossy(&output.stderr));
    if output.stdout.is_empty() {
        assert!(intact.is_empty() && context.contains("no spill is left"), "{context}");
        return;
    }
    let kept: Vec<_> = blocks_of(&output.stdout).iter().map(|block| bytes(&output.stdout, block)).collect();
    assert_eq!(kept, intact, "{context}");
    let is_marked = String::from_utf8_lossy(&output.stdout).contains(r#""has_losses":true"#);
    assert_eq!(output.status.code(), Some(is_marked.into()), "{context}");
    let is_lossy = intact.len() < blocks.len() || is_touched(&(28..blocks[0].extent.start));
    // With no index and no end mark, nothing says that there were no more blocks.
    let is_end_unknown = touched.len() > 50 && !sandbox.path("m.index").exists();
    assert!(is_marked == is_lossy || is_marked && is_end_unknown, "{context}");
}

fn status(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Option<i32> {
    sandbox.command(program).args(arguments).output().unwrap().status.code()
}

#[test]
fn every_spoilt_byte_is_noticed_and_costs_only_its_block() {
    let sandbox = with_block_in_a_record();
    let data = sandbox.read("m.spill");
    for name in ["m.spill", "m.index"] {
        let sound = sandbox.read(name);
        for (bytes, touched) in spoilings(&sound) {
            sandbox.write(name, bytes);
            assert_eq!(status(&sandbox, "mr-inspect", &["verify", "m"]), Some(1), "{name} at {touched:?}");
            assert_eq!(status(&sandbox, "mr-reduce", &["m"]), Some(2), "{name} at {touched:?}");
            check_salvage(&sandbox, &data, if name == "m.spill" { touched } else { 0..0 });
        }
        sandbox.write(name, sound);
    }
    sandbox.ok("mr-inspect verify m");
}

#[test]
fn without_an_index_a_spoilt_byte_still_costs_only_its_block() {
    let sandbox = with_block_in_a_record();
    let sound = sandbox.read("m.spill");
    sandbox.ok("rm m.index");
    for (bytes, touched) in spoilings(&sound) {
        sandbox.write("m.spill", bytes);
        check_salvage(&sandbox, &sound, touched);
    }
}

/// `m` has one partition in many stored blocks, and its records are the lines of `in`.
fn with_long_spill() -> (Sandbox, Vec<u8>, Vec<StoredBlock>) {
    let sandbox = Sandbox::new();
    sandbox.ok("seq -w 99999 > in; mr-map-spill in -o - | mr-merge - --parallel 1 --spill-compression never -o m");
    let spill = sandbox.read("m.spill");
    let blocks = blocks_of(&spill);
    assert!(blocks.len() > 6);
    (sandbox, spill, blocks)
}

/// The number of the last line before a block.
fn lines_before(blocks: &[StoredBlock], block: usize) -> usize {
    blocks[..block].iter().map(|block| block.entries.len()).sum()
}

#[test]
fn verify_lists_every_damaged_block_with_its_keys() {
    let (sandbox, mut spill, blocks) = with_long_spill();
    spill[blocks[1].extent.start + 9] ^= 1;
    spill[blocks[4].extent.end - 1] ^= 1;
    sandbox.write("m.spill", spill);
    let report = sandbox.ok("mr-inspect verify m --json --parallel 3 || test $? = 1");
    let lines: Vec<Value> = report.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 3);
    for (line, block) in lines.iter().zip([1, 4]) {
        assert_eq!((&line["file"], &line["offset"]), (&json!("m.spill"), &json!(blocks[block].extent.start)));
        let [from, to] = [lines_before(&blocks, block), lines_before(&blocks, block + 1) + 1]
            .map(|line| json!({"partition": 0, "key": format!("{line:05}")}));
        let records = blocks[block].entries.len();
        assert_eq!(line["lost"], json!({"block": block, "partition": 0, "records": records, "from": from, "to": to}));
    }
    assert_eq!(lines[2]["lost_records"], blocks[1].entries.len() + blocks[4].entries.len());
    sandbox.same("mr-inspect dump m || test $? = 2", &format!("head -n {} in", lines_before(&blocks, 1)));
}

#[test]
fn a_salvage_gets_past_zeroed_lost_and_added_bytes() {
    let (sandbox, sound, blocks) = with_long_spill();
    let (start, index) = (blocks[2].extent.start, sandbox.read("m.index"));
    let zeroed = [&sound[..start], &[0; 4096], &sound[start + 4096..]].concat();
    let shortened = [&sound[..start + 500], &sound[start + 900..]].concat();
    let lengthened = [&sound[..start + 20], b"MRKB", &sound[start + 20..]].concat();
    let expected = format!("sed {},{}d in", lines_before(&blocks, 2) + 1, lines_before(&blocks, 3));
    for bytes in [zeroed, shortened, lengthened] {
        sandbox.write("m.spill", &bytes);
        sandbox.write("m.index", &index);
        for input in ["m", "- < m.spill"] {
            sandbox.ok(&format!("mr-inspect salvage -o s {input} || test $? = 1; mr-inspect verify s"));
            sandbox.same("mr-reduce --partial s", &expected);
        }
        assert_eq!(sandbox.read("m.spill"), bytes);
    }
}

#[test]
fn the_mark_of_a_loss_survives_every_stage() {
    let sandbox = Sandbox::with_numbers(30000);
    sandbox.ok("mr-map-spill in -S 200K --partitions 2 -o s; test -e s/00002.spill; truncate -s -100 s/00001.spill");
    sandbox.fails("mr-reduce s", 2, &["s/00001.spill", "mr-inspect salvage"]);
    sandbox.fails("mr-inspect salvage s -o s", 2, &["never changes its input"]);
    sandbox.ok("mr-inspect salvage s -o saved || test $? = 1; mr-merge saved -o m; mr-fetch --partition 1 m -o f");
    for input in ["saved", "m", "f", "- < m.spill"] {
        sandbox.fails(&format!("mr-reduce {input}"), 2, &["salvage", "split 1 of 1", "--partial"]);
    }
    sandbox.same("mr-reduce --partial f", "mr-reduce --partial --partition 1 saved");
    sandbox.ok("mr-inspect summary m | grep 'with losses'");
}

#[test]
fn a_lost_header_takes_the_settings_of_a_sibling() {
    let sandbox = with_spill();
    sandbox.ok("mr-merge m -o other; dd if=/dev/zero of=m.spill bs=100 count=1 conv=notrunc status=none");
    sandbox.fails("mr-inspect salvage m -o s", 2, &["m.spill", "--like"]);
    sandbox.ok("mr-inspect salvage m -o s --like other || test $? = 1");
    sandbox.fails("mr-reduce s", 2, &["s.spill", "header", "--partial"]);
    sandbox.same("mr-reduce --partial s", "mr-reduce other");
}

#[test]
fn one_bad_spill_does_not_hide_the_others() {
    let sandbox = Sandbox::with_numbers(30000);
    sandbox.ok("mr-map-spill in -S 200K -o s");
    let verdicts = |script: &str| {
        let report = sandbox.ok(&format!("{script} --json || test $? = 1"));
        let lines = report.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter_map(|line| line["verdict"].as_str().map(str::to_owned)).take(3).collect::<Vec<_>>()
    };
    let stream = "{ cat s/00000.spill; head -c -200 s/00001.spill; cat s/00002.spill; } | mr-inspect verify -";
    assert_eq!(verdicts(stream), ["sound", "damaged", "sound"]);
    assert_eq!(verdicts("rm s/00001.spill; mr-inspect verify s"), ["sound", "damaged", "sound"]);
    sandbox.fails("mr-inspect salvage s -o t || test $? = 1; mr-reduce t", 2, &["salvage", "--partial"]);
}

/// Changes the settings in a header and seals it again, so that only the records can give it away.
fn forge_settings(sandbox: &Sandbox, from: &str, to: &str) {
    let mut spill = sandbox.read("m.spill");
    let end = blocks_of(&spill)[0].extent.start - 4;
    let json = str::from_utf8(&spill[28..end]).unwrap();
    assert!(json.contains(from), "{json}");
    let json = json.replacen(from, to, 1).into_bytes();
    spill[28..end + 4].copy_from_slice(&[&json[..], &crc(&json).to_le_bytes()].concat());
    sandbox.write("m.spill", spill);
}

#[test]
fn verify_asks_the_partitioner_about_each_record() {
    let sandbox = Sandbox::new();
    sandbox.ok(r"seq 100 | awk '{ print $1 FS $1 % 3 FS $1 % 2 }' | tr ' ' '\t' > in; printf '3\n6\n' > cuts");
    let more = (r#""partitions":3"#, r#""partitions":4"#);
    for (flags, (from, to)) in [
        ("--partitions 3", more),
        ("--partitions 3 -k1,1 -k2,2n", more),
        ("--partitions 3 -k1,1n -k2,2", more),
        ("--partitions 3 -k1,1n -k2,2 --aggregate count,distinct:3", more),
        ("--cuts cuts", ("6%00", "8%00")),
        ("--partitions 3 --partition-field 2", (r#"{"field":2}"#, r#"{"field":3}"#)),
    ] {
        sandbox.ok(&format!("mr-map-spill in {flags} -o - | mr-merge - -o m; mr-inspect verify m"));
        forge_settings(&sandbox, from, to);
        let report = sandbox.ok("mr-inspect verify m || test $? = 1");
        assert!(report.contains("a record is in the wrong partition"), "{flags}: {report}");
    }
}

#[test]
fn an_index_belongs_to_one_spill_and_can_be_rebuilt() {
    let sandbox = with_spill();
    sandbox.fails("mr-merge m -o other; cp other.index m.index; mr-reduce m", 2, &["m.spill", "another spill"]);
    sandbox.fails("rm m.index; mr-reduce m", 2, &["m.index is missing", "mr-inspect salvage m.spill"]);
    sandbox.fails("mr-inspect salvage m -o m.index", 2, &["never changes its input"]);
    sandbox.same("mr-inspect salvage m -o new >&2; mr-reduce new", "mr-reduce other");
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
    sandbox.ok("{ mr-inspect verify - < s || true; } | grep 'keys are below'");
    sandbox.write("s", [&spill[..a], &spill[b..]].concat());
    sandbox.ok("{ mr-inspect verify - < s || true; } | grep 'do not add up'");
    sandbox.fails("mr-reduce - < s", 2, &["do not add up"]);
}

#[test]
fn a_fetch_checks_what_it_copies() {
    let sandbox = Sandbox::with_numbers(5000);
    sandbox.ok("mr-map-spill in -o s; printf X | dd of=s/00000.spill bs=1 seek=800 conv=notrunc status=none");
    sandbox.fails("mr-fetch --partition 0 s -o f", 2, &["s/00000.spill", "offset", "checksum"]);
    assert!(!sandbox.path("f").exists());
}
