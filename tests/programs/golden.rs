//! A second reader of spills, written from `docs/format.md` alone, and the golden files that pin the format.
//!
//! It uses nothing of mrkit, and has its own CRC and LZ4. It panics at whatever breaks the format.

use std::ops::Range;

use serde_json::Value;

use crate::support::{Sandbox, repository};

pub fn crc(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| if crc & 1 == 1 { crc >> 1 ^ 0xEDB8_8320 } else { crc >> 1 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    bytes.split_off(..count).unwrap()
}

fn number(bytes: &mut &[u8], size: usize) -> usize {
    take(bytes, size).iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

fn length(bytes: &mut &[u8]) -> usize {
    match number(bytes, 1) {
        255 => number(bytes, 4),
        short => short,
    }
}

/// Takes `count` bytes and the checksum after them.
fn checked<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    let taken = take(bytes, count);
    assert_eq!(number(bytes, 4), crc(taken) as usize);
    taken
}

fn lz4(mut packed: &[u8]) -> Vec<u8> {
    let extended = |mut count: usize, packed: &mut &[u8]| {
        let mut goes_on = count == 15;
        while goes_on {
            let more = number(packed, 1);
            (count, goes_on) = (count + more, more == 255);
        }
        count
    };
    let mut out = Vec::new();
    loop {
        let token = number(&mut packed, 1);
        let literals = extended(token >> 4, &mut packed);
        out.extend(take(&mut packed, literals));
        if packed.is_empty() {
            return out;
        }
        let distance = number(&mut packed, 2);
        (0..extended(token & 15, &mut packed) + 4).for_each(|_| out.push(out[out.len() - distance]));
    }
}

#[derive(PartialEq)]
pub struct StoredEntry {
    key: Vec<u8>,
    head: usize,
    payload: Vec<u8>,
}

pub struct StoredBlock {
    pub extent: Range<usize>,
    pub entries: Vec<StoredEntry>,
    header_len: usize,
    partition: usize,
    records: usize,
    output_size: usize,
    raw_len: usize,
    fence: Option<Vec<u8>>,
}

fn entries_of(mut body: &[u8]) -> Vec<StoredEntry> {
    let (body, mut entries, mut key) = (&mut body, Vec::new(), Vec::new());
    while !body.is_empty() {
        key.truncate(length(body));
        let rest = length(body);
        key.extend(take(body, rest));
        let (head, payload_len) = (length(body), length(body));
        entries.push(StoredEntry { key: key.clone(), head, payload: take(body, payload_len).to_vec() });
    }
    entries
}

fn block_at(file: &[u8], start: usize) -> StoredBlock {
    let mut rest = &file[start..];
    let fence_len = number(&mut &rest[42..], 2);
    let mut header = &checked(&mut rest, 44 + fence_len)[4..];
    let [partition, count, raw_len, body_len, body_crc, records, output_size, codec, has_fence, _] =
        [4, 4, 4, 4, 4, 8, 8, 1, 1, 2].map(|size| number(&mut header, size));
    let body = take(&mut rest, body_len);
    assert_eq!(crc(body) as usize, body_crc);
    let raw = if codec == 1 { lz4(body) } else { body.to_vec() };
    let entries = entries_of(&raw);
    assert_eq!((raw.len(), entries.len()), (raw_len, count));
    let (extent, fence) = (start..file.len() - rest.len(), (has_fence == 1).then(|| header.to_vec()));
    StoredBlock { extent, entries, header_len: 48 + fence_len, partition, records, output_size, raw_len, fence }
}

fn totals(blocks: &[StoredBlock]) -> Vec<u8> {
    let sum = |part: fn(&StoredBlock) -> usize| blocks.iter().map(part).sum();
    let largest = blocks.iter().map(|block| block.raw_len).max().unwrap_or(0);
    let (entries, records) = (sum(|block| block.entries.len()), sum(|block| block.records));
    words(&[blocks.len(), entries, records, sum(|block| block.output_size), sum(|block| block.raw_len), largest])
}

fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect()
}

fn description_of<'a>(file: &mut &'a [u8]) -> &'a [u8] {
    let mut header = checked(file, 24);
    assert!(matches!((take(&mut header, 8), number(&mut header, 4)), (b"MRKSPILL", 1 | 2)));
    checked(file, number(&mut header, 4))
}

pub fn blocks_of(file: &[u8]) -> Vec<StoredBlock> {
    let (mut rest, mut blocks) = (file, Vec::<StoredBlock>::new());
    description_of(&mut rest);
    while rest.starts_with(b"MRKB") {
        let block = block_at(file, file.len() - rest.len());
        let before = blocks.last().map(|before| (before.partition, &before.entries.last().unwrap().key));
        match &block.fence {
            Some(fence) => assert!(*fence <= block.entries[0].key && before.is_none_or(|before| before.1 < fence)),
            None => assert_eq!(before.map(|before| before.0), Some(block.partition)),
        }
        rest = &file[block.extent.end..];
        blocks.push(block);
    }
    assert!(blocks.iter().flat_map(|block| &block.entries).is_sorted_by_key(|entry| &entry.key));
    assert_eq!(checked(&mut rest, 52), [&b"MRKE"[..], &totals(&blocks)].concat());
    assert!(rest.is_empty());
    blocks
}

/// The one index that the format allows for a data file.
fn index_for(file: &[u8]) -> Vec<u8> {
    let (mut index, mut table) = ([b"MRKINDEX", &file[8..12], &file[16..24]].concat(), Vec::new());
    for blocks in blocks_of(file).chunk_by(|a, b| a.partition == b.partition) {
        let rows_start = index.len();
        for block in blocks {
            index.extend([&words(&[block.extent.start]), &file[block.extent.start..][..block.header_len]].concat());
        }
        table.extend((blocks[0].partition as u32).to_le_bytes());
        table.extend(words(&[blocks[0].extent.start, blocks[blocks.len() - 1].extent.end, rows_start, index.len()]));
        table.extend(totals(blocks));
    }
    index.extend([&table[..], &words(&[table.len() / 84, file.len()])].concat());
    index.extend(crc(&index).to_le_bytes());
    index
}

fn text(encoded: &[u8], is_reversed: bool) -> Vec<u8> {
    let mut bytes = encoded.iter().map(|&byte| if is_reversed { !byte } else { byte });
    std::iter::from_fn(|| match bytes.next()? {
        0 => None,
        1 => Some(bytes.next()? - 1),
        byte => Some(byte),
    })
    .collect()
}

/// The records of a spill, or the rows of a `count` by one key.
fn records_of(file: &[u8]) -> Vec<u8> {
    let spec = &serde_json::from_slice::<Value>(description_of(&mut &file[..])).unwrap()["spec"];
    let (keys, partitions) = (spec["keys"].as_array().unwrap(), spec["partitions"].as_u64().unwrap());
    let prefix_len = (partitions - 1).to_be_bytes().iter().skip_while(|&&byte| byte == 0).count();
    let key = &keys[0];
    let leads = keys.len() == 1
        && (key["order"] == "text" && key["fold_case"] == false && key["filter"].is_null())
        && key["start"] == serde_json::json!({"field": 1, "byte": 1, "skip_blanks": false});
    let mut out = Vec::new();
    for block in blocks_of(file) {
        for StoredEntry { key: bytes, head, payload } in &block.entries {
            let (group, tail) = (&bytes[prefix_len..*head], &bytes[*head..]);
            assert_eq!(bytes[..prefix_len], block.partition.to_be_bytes()[8 - prefix_len..]);
            if partitions > 1 {
                let first_key = group.split_inclusive(|&byte| byte == 0).next().unwrap();
                assert_eq!(twox_hash::XxHash3_64::oneshot(first_key) % partitions, block.partition as u64);
            }
            let count = || number(&mut &payload[..], payload.len());
            let (remainder, copies) = match spec["ties"].as_str().unwrap() {
                _ if spec["fold"].is_object() => (format!("\t{}", count()).into_bytes(), 1),
                "record" => (tail.to_vec(), 1 + count()),
                "reversed-record" => (text(tail, true), 1 + count()),
                _ => (payload.clone(), 1),
            };
            let lead = if leads { text(group, key["reverse"] == true) } else { Vec::new() };
            let terminator = if spec["framing"] == "nul" { 0 } else { b'\n' };
            out.extend([lead, remainder, vec![terminator]].concat().repeat(copies));
        }
    }
    out
}

/// Each golden spill, and a script that prints its records without mrkit. The hash puts `ada`, `bo`, then `cy` and
/// `di` in three partitions, and only `di` in the first of two.
const GOLDEN: [(&str, &str); 5] = [
    ("hashed", "sort clicks.tsv"),
    ("stable", "{ grep ^di clicks.tsv | sort -s -k2,2n; grep -v ^di clicks.tsv | sort -s -k1,1 -k2,2n; }"),
    ("counted", r#"cut -f1 clicks.tsv | sort | uniq -c | awk '{ print $2 "\t" $1 }'"#),
    ("reversed", r"printf 'b\0b\0a\1\nz\0\0'"),
    ("compressed", r"for n in $(seq 600); do printf '%05d\t%0300d\n' $n 0; done"),
];

#[test]
fn both_readers_find_the_same_records_in_the_golden_files() {
    assert_eq!(crc(b"123456789"), 0xCBF4_3926);
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("cp '{0}'/testdata/golden/* '{0}'/testdata/clicks.tsv .", repository().display()));
    for (name, expected) in GOLDEN {
        let file = sandbox.read(&format!("{name}.spill"));
        assert_eq!(records_of(&file), sandbox.run(expected).stdout, "{name}");
        assert_eq!(index_for(&file), sandbox.read(&format!("{name}.index")), "{name}");
        sandbox.same(&format!("mr-inspect verify {name} >&2; mr-reduce {name}"), expected);
    }
}

/// The encodings that the second reader leaves alone must not change either, or old spills would not merge with new.
#[test]
fn every_kind_of_key_is_encoded_as_in_the_golden_files() {
    let sandbox = Sandbox::new();
    let testdata = repository().join("testdata").display().to_string();
    sandbox.ok(&format!("cp -r '{testdata}'/{{golden,golden-2,clicks.tsv}} .; cp -r golden new; cp -r golden-2 new-2"));
    // This is the upgrade step for a key that has no type.
    sandbox.ok("sed -Ei 's/--by (text|c)\\b/&:text/' new/make.sh");
    sandbox.ok("rm new*/*.{spill,index}; cp golden/collated.* new; bash new/make.sh; bash new-2/make.sh");
    for name in sandbox.ok("ls golden*/*.spill").lines().map(|path| path.trim_end_matches(".spill")) {
        let new_name = name.replace("golden", "new");
        let [old, new] = [name, &new_name].map(|name| sandbox.read(&format!("{name}.spill")));
        assert_eq!(index_for(&old), sandbox.read(&format!("{name}.index")), "{name}");
        let stored = |file: &[u8]| {
            let entries: Vec<_> = blocks_of(file).into_iter().flat_map(|block| block.entries).collect();
            let mut spec = serde_json::from_slice::<Value>(description_of(&mut &file[..])).unwrap()["spec"].take();
            if name.starts_with("golden/") {
                spec.as_object_mut().unwrap().remove("notation");
            }
            (spec, entries)
        };
        assert!(stored(&old) == stored(&new), "{name}");
        sandbox.same(&format!("mr-reduce --partial {name}"), &format!("mr-reduce --partial {new_name}"));
    }
    sandbox.same("mr-merge golden/numbers new/numbers -o both; mr-reduce both", "mr-reduce new/numbers | sed p");
    sandbox.same("mr-reduce golden/tabbed new/tabbed", "mr-reduce new/tabbed | sed '1!p'");
    sandbox.ok("mr-reduce golden/table new/table; mr-reduce golden/json new/json");
    let values = sandbox.ok("mr-reduce golden-2/values | cut -f1 | paste -sd'|'");
    assert_eq!(values, "v||(€0,50)|7|1.200 €|14/03/2026|03/04/2026 10:00:00.5|\u{1}|text\n");
    assert_eq!(sandbox.ok("mr-reduce golden-2/alignments | cut -f1 | xargs"), "@HD @SQ @SQ b a u\n");
    assert_eq!(sandbox.ok("mr-reduce golden-2/cells"), "a,b,c\nx,,2\n\"x\",\u{1},\nx,\"y,z\",1\n");
    assert_eq!(sandbox.ok("mr-reduce golden-2/spaced-cr"), "a, b\r2, x\r1, y\r");
    assert_eq!(sandbox.ok("mr-reduce golden-2/python | tr -d '{}\"a:' | xargs"), "NN -Infinity 1 Infinity\n");
    assert_eq!(sandbox.ok("mr-reduce golden/collated"), "a\nA\nb\nB\n");
    sandbox.same("mr-reduce golden/unique", "sort -u clicks.tsv");
    sandbox.same("mr-reduce golden/fetched", "grep -e ^cy -e ^di clicks.tsv | sort");
    sandbox.fails("mr-reduce golden/salvaged", 2, &["salvage"]);
    sandbox.same("mr-reduce golden/numbers", "sort -t ' ' -k1,1n -r golden/values.txt");
    sandbox.same("mr-reduce golden/orders", "sort -t ' ' -k2,2h -k3,3Mr -k4,4V -k1,1g -k5f golden/values.txt");
    assert_eq!(sandbox.ok("mr-reduce golden/table"), "text;n\nempty;\nb, c;9\n\"two\nlines\";10\n");
}

#[test]
fn the_second_reader_reads_what_is_written_today() {
    let sandbox = Sandbox::with_numbers(40000);
    for flags in ["--partitions 300", "-s -k1,1n", "-r"] {
        sandbox.ok(&format!("mr-map-spill in {flags} -o - | mr-merge - --spill-compression if-smaller -o m"));
        let file = sandbox.read("m.spill");
        assert!(records_of(&file) == sandbox.run("mr-reduce m").stdout, "{flags}");
        assert!(index_for(&file) == sandbox.read("m.index"), "{flags}");
    }
}
