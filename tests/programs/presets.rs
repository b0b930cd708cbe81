//! `--preset`: BED, GFF, SAM, VCF and FASTQ, alone and beside the tools of their field.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::Sandbox;

/// The order of a header, which is neither that of bytes nor that of versions.
const CONTIGS: [&str; 6] = ["chrM", "chr2", "chr10", "chr1", "chrX", "HLA-A*01:01"];

/// Files whose text has a bar for each newline and a space for each tab.
fn files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text.replace('|', "\n").replace(' ', "\t")));
    sandbox
}

/// What a script prints, in the form that [`files`] takes.
#[track_caller]
fn printed(sandbox: &Sandbox, script: &str) -> String {
    sandbox.ok(script).replace('\n', "|").replace('\t', " ")
}

/// Writes the files `bed`, `gff`, `sam`, `vcf` and `fastq`, with records in a random order.
fn generated(count: usize) -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(count as u64));
    let listed = |line: fn(&str) -> String| CONTIGS.map(line).concat();
    let (mut bed, mut gff, mut fastq) = ("# made up\n".to_owned(), "##gff-version 3\n".to_owned(), String::new());
    let mut sam = "@HD\tVN:1.6\tSO:queryname\n".to_owned() + &listed(|name| format!("@SQ\tSN:{name}\tLN:9000000\n"));
    let mut vcf =
        "##fileformat=VCFv4.3\n".to_owned() + &listed(|name| format!("##contig=<ID={name},length=9000000>\n"));
    vcf += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n";
    for id in 0..count {
        let (contig, digits) = (CONTIGS[random.usize(..6)], random.u32(1..7));
        let start = random.u32(1..10u32.pow(digits));
        let end = start + random.u32(1..200);
        let _ = writeln!(bed, "{contig}\t{start}\t{end}\tn{id}");
        let _ = writeln!(gff, "{contig}\t.\tgene\t{start}\t{end}\t.\t+\t.\tID=g{id}");
        let _ = writeln!(vcf, "{contig}\t{start}\t.\tA\t{}\t.\t.\t.", ["C", "G", "T"][id % 3]);
        let _ = writeln!(fastq, "@r{start} {id}\nACGT\n+\n{}", ["@III", "+III", "IIII"][id % 3]);
        let _ = match id % 20 {
            0 => writeln!(sam, "r{id}\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII"),
            _ => writeln!(sam, "r{id}\t{}\t{contig}\t{start}\t60\t4M\t*\t0\t0\tACGT\tIIII", 16 * (id % 2)),
        };
    }
    gff += &("##FASTA\n".to_owned() + &listed(|name| format!(">{name}\n{}\n", "TTGCA\nACGT\n".repeat(3000))));
    for (name, text) in [("bed", bed), ("gff", gff), ("sam", sam), ("vcf", vcf), ("fastq", fastq)] {
        sandbox.write(name, text);
    }
    sandbox
}

fn compare_bed(sandbox: &Sandbox, file: &str) {
    sandbox.ok(&format!("mr-sort --preset bed {file} -o out.bed.gz; tabix -f -p bed out.bed.gz"));
    sandbox.same("zgrep -v '^#' out.bed.gz | cut -f1,2", &format!("bedtools sort -i {file} | cut -f1,2"));
    sandbox.ok(&format!("bedtools sort -i {file} > theirs; mr-sort --preset bed -c theirs"));
    sandbox.same("mr-sort --preset bed -m theirs theirs | cut -f1,2", "cut -f1,2 theirs | sed p");
}

fn compare_vcf(sandbox: &Sandbox, file: &str) {
    sandbox.ok(&format!("mr-sort --preset vcf {file} -o out.vcf.gz; tabix -f -p vcf out.vcf.gz"));
    sandbox.ok(&format!("bcftools sort {file} > theirs 2> log; mr-sort --preset vcf -c theirs"));
    sandbox.same("bcftools view -H out.vcf.gz | cut -f1,2", "grep -v '^#' theirs | cut -f1,2");
}

#[test]
#[ignore = "needs samtools, bcftools, bedtools and tabix"]
fn positions_come_as_from_the_usual_tools_which_index_the_results() {
    let sandbox = generated(30_000);
    compare_bed(&sandbox, "bed");
    compare_vcf(&sandbox, "vcf");
    sandbox.ok("mr-sort --preset sam -S 1M < sam | samtools view -b -o out.bam; samtools index out.bam");
    sandbox.ok("mr-sort --preset sam sam -o out.sam.gz; samtools index out.sam.gz");
    sandbox.ok("samtools sort -O sam sam > theirs; mr-sort --preset sam -c theirs");
    sandbox.same("samtools view out.bam | cut -f3,4", "samtools view theirs | cut -f3,4");
    sandbox.same("samtools head -h 1 out.bam", "head -1 theirs");
    sandbox
        .ok("sed '/^##FASTA/,$d' gff > features; mr-sort --preset gff features -o out.gff.gz; tabix -p gff out.gff.gz");
    sandbox.same("zgrep -v '^#' out.gff.gz | cut -f1,4", "bedtools sort -i features | cut -f1,4");
}

#[test]
#[ignore = "needs the files in $REAL_DATA, and the same tools"]
fn real_files_come_as_from_the_usual_tools() {
    let sandbox = Sandbox::new();
    for name in ["refseq.chr1.exons.bed.gz", "gerp.chr1.bed.gz", "fisher-test.bed"] {
        sandbox.ok(&format!("zcat -f $REAL_DATA/{name} | shuf > in.bed"));
        compare_bed(&sandbox, "in.bed");
    }
    sandbox.ok("zcat $REAL_DATA/bug44_a.vcf.gz > vcf; { grep '^#' vcf; grep -v '^#' vcf | shuf; } > in.vcf");
    compare_vcf(&sandbox, "in.vcf");
    compare_vcf(&sandbox, "$REAL_DATA/bug44_a.vcf.gz");
}

#[test]
fn pipes_small_budgets_stages_and_jobs_give_the_same_bytes() {
    let sandbox = generated(8000);
    for preset in ["bed", "gff", "sam", "vcf", "fastq"] {
        let (flags, same) = (format!("--preset {preset}"), "| cmp - expected");
        sandbox.ok(&format!(
            "mr-sort {flags} {preset} > expected; mr-sort {flags} -c expected; mr-sort {flags} -m expected {same}"
        ));
        sandbox.ok(&format!("gzip < {preset} | mr-sort {flags} -S 100K --parallel 3 {same}"));
        sandbox.ok(&format!("mr-map-spill {flags} {preset} -o - | mr-reduce - {same}"));
        sandbox.ok(&format!(
            "mr-map-spill {flags} {preset} --partitions 3 -o spills; mr-inspect verify spills; rm -r spills"
        ));
        let job = format!(
            "mr-jobtracker run {preset} {flags} -o out --overwrite --split-size 50K --total-order --partitions 4"
        );
        sandbox.ok(&format!("{job} 2> log; cat out/part-* {same}; {job} --dry-run > script; rm -r out; bash script; cat out/part-* {same}"));
    }
    sandbox.same("mr-sort --preset fastq fastq", r"paste - - - - < fastq | sort -s -t$'\t' -k1,1 | tr '\t' '\n'");
    sandbox.same("mr-sort --preset bed bed", "head -1 bed; tail -n +2 bed | sort -k1,1 -k2,2n -k3,3n");
    for flags in ["", "-r", "-u", "--shuffle", "--shuffle -u", "-k9,9"] {
        sandbox
            .same(&format!("mr-sort --preset gff {flags} gff | sed -n '/^##FASTA/,$p'"), "sed -n '/^##FASTA/,$p' gff");
    }
}

#[test]
fn sam_follows_its_header_and_says_how_it_is_sorted() {
    let sam = "@HD VN:1.4 SO:queryname GO:query|@SQ SN:z LN:9|@SQ SN:a LN:9|u 4 * 0|p 0 a 10|q 0 a 9|r 0 z 50|";
    let sandbox =
        files(&[("sam", sam), ("bare", "@SQ SN:z LN:9|r 0 z 5|"), ("headless", "r 0 z 5|"), ("fai", "a 9|z 9|")]);
    let sorted = "@HD VN:1.4 SO:coordinate|@SQ SN:z LN:9|@SQ SN:a LN:9|r 0 z 50|q 0 a 9|p 0 a 10|u 4 * 0|";
    assert_eq!(printed(&sandbox, "mr-sort --preset sam sam"), sorted);
    assert_eq!(printed(&sandbox, "mr-sort --preset sam --key-order 1:sam sam"), sorted);
    assert_eq!(printed(&sandbox, "mr-sort --preset SAM bare"), "@HD VN:1.6 SO:coordinate|@SQ SN:z LN:9|r 0 z 5|");
    for flags in ["-k1,1", "-r", "--shuffle", "--shuffle -u", "--key-order 1:fai"] {
        assert!(printed(&sandbox, &format!("mr-sort --preset sam {flags} sam")).starts_with("@HD VN:1.4 SO:unsorted|"));
    }
    assert_eq!(printed(&sandbox, "mr-map-spill --preset sam --map-only sam -o -"), sam);
    assert_eq!(printed(&sandbox, "mr-sort --preset sam -u sam sam | tail -3"), "p 0 a 10|u 4 * 0|u 4 * 0|");
    sandbox.fails("mr-sort --preset sam headless", 2, &["headless:1:", "does not list the contig 'z'", "-h"]);
}

#[test]
fn headers_are_merged_unless_they_disagree() {
    let vcf = |lines: &str, records: &str| format!("##fileformat=VCFv4.2|{lines}|#CHROM POS S1|{records}|");
    let sandbox = files(&[
        ("a", &vcf("##fileDate=1|##contig=<ID=2,length=9>", "2 10 x|un 1 x|2 9 x")),
        ("later", &vcf("##fileDate=2|##contig=<ID=2,length=9>", "2 1 x")),
        ("more", &vcf("##contig=<length=5,ID=1>|##INFO=<ID=DP,Number=1>", "1 5 x|MT 7 x")),
        ("build", &vcf("##contig=<ID=2,length=8>", "2 1 x")),
        ("samples", &vcf("##fileDate=1", "2 1 x").replace("S1", "S2")),
    ]);
    let lines = "##fileDate=1|##contig=<ID=2,length=9>|##contig=<length=5,ID=1>|##INFO=<ID=DP,Number=1>";
    let merged = vcf(lines, "2 1 x|2 9 x|2 10 x|1 5 x|MT 7 x|un 1 x");
    assert_eq!(printed(&sandbox, "cat more | mr-sort --preset vcf a later -"), merged);
    assert_eq!(printed(&sandbox, "mr-jobtracker run --preset vcf a later more -o out 2> log; cat out/part-*"), merged);
    sandbox.ok("for name in a later more; do mr-map-spill --preset vcf $name -o s-$name; done");
    sandbox.same("mr-reduce s-a s-later", "mr-sort --preset vcf a later");
    sandbox.fails("mr-reduce s-a s-more", 2, &["different headers"]);
    sandbox.fails("mr-sort --preset vcf a build", 2, &["build", "length=8", "length=9"]);
    sandbox.fails("mr-sort --preset vcf a samples", 2, &["samples", "S2", "S1"]);
    sandbox.fails("cat a later | mr-sort --preset vcf", 2, &["-:8:", "belongs to a header", "separate inputs"]);
    sandbox.fails("cat a later | mr-sort --preset vcf --shuffle", 2, &["-:8:", "belongs to a header"]);
}

#[test]
fn a_key_order_may_be_the_header_of_vcf_or_sam() {
    let vcf = "##fileformat=VCFv4.2|##contig=<ID=z>|##contig=<ID=a>|#CHROM POS|a 1|";
    let sandbox = files(&[
        ("bed", "a 1 2|z 5 6|"),
        ("vcf", vcf),
        ("sam", "@SQ SN:z LN:9|@SQ SN:a LN:9|"),
        ("none", "##fileformat=VCFv4.0|"),
    ]);
    for flags in
        ["--preset bed --key-order 1:vcf", "-k1,1 --key-order 1:sam", "--preset bed --key-order 1:<(gzip < vcf)"]
    {
        assert_eq!(printed(&sandbox, &format!("mr-sort {flags} bed")), "z 5 6|a 1 2|", "{flags}");
    }
    sandbox.fails("mr-sort --preset bed --key-order 1:none bed", 2, &["none lists no contigs"]);
}

#[test]
fn comments_move_up_and_trailers_stay_at_the_end() {
    let sandbox = files(&[
        ("bed", "\u{FEFF}browser hide||track name=x|chr2 9 10\r||#late|chr10 10 11|chr10 9 11||"),
        ("a", "##gff-version 3|b . gene 9 20|b . exon 9 12|###||#late|a . gene 10 11|##FASTA|>b x|AC||>a|GG|"),
        ("b", "##gff-version 3|##FASTA|>c|TT|"),
        ("stray", "a . gene 10 11|oops|"),
    ]);
    let header = "\u{FEFF}browser hide|track name=x|#late|";
    assert_eq!(printed(&sandbox, "mr-sort --preset bed bed"), format!("{header}chr10 9 11|chr10 10 11|chr2 9 10\r|"));
    assert_eq!(
        printed(&sandbox, "mr-sort --preset bed -V bed"),
        format!("{header}chr2 9 10\r|chr10 9 11|chr10 10 11|")
    );
    let sorted = "##gff-version 3|#late|a . gene 10 11|b . gene 9 20|b . exon 9 12|##FASTA|>b x|AC||>a|GG|>c|TT|";
    assert_eq!(printed(&sandbox, "mr-sort --preset gff a b 2> log"), sorted);
    assert_eq!(sandbox.ok("cat log"), "mr-sort: comment lines left out: 1\n");
    assert_eq!(printed(&sandbox, "mr-sort --preset gff --count -k1,1 a 2> log"), "      1 a|      2 b|");
    assert_eq!(printed(&sandbox, "mr-sort --preset gff --head 1 a 2> log"), "##gff-version 3|#late|a . gene 10 11|");
    sandbox.same("mr-sort --preset gff b", "cat b");
    sandbox.fails("mr-sort --preset gff stray", 2, &["stray:2:", "'oops'"]);
    sandbox.fails("tac stray | mr-sort --preset gff", 2, &["-:1:", "'oops'"]);
    sandbox.fails(r"printf 'b\t1\t2\tx\ra\t1\t2\tx\r' | mr-sort --preset bed", 2, &["CR alone"]);
    sandbox.fails(r"printf 'chr1\t1e+05\t100001\n' | mr-sort --preset bed", 2, &["-:1:", "'1e+05', not a position"]);
}

#[test]
fn a_fastq_record_is_four_lines() {
    let sandbox = files(&[
        ("in", "@b|AC|+|@I|@a|GG|+a|+I|@c|AC|+|II||"),
        ("wrapped", "@a|A|+|I|@b|AC|GT|+|II|II|@c|A|"),
        ("short", "@a|AC|+|I|"),
        ("cut", "@a|A|+|I|@b|A|"),
    ]);
    assert_eq!(printed(&sandbox, "mr-sort --preset fastq in in -u"), "@a|GG|+a|+I|@b|AC|+|@I|@c|AC|+|II|");
    assert_eq!(printed(&sandbox, "mr-sort --preset fastq -u -k2,2 --head 1 in"), "@b|AC|+|@I|");
    assert_eq!(printed(&sandbox, "mr-sort --preset fastq --count --top 1 -k2,2 in"), "      2 AC|");
    sandbox.same("mr-sort --preset fastq --shuffle in | mr-sort --preset fastq", "mr-sort --preset fastq in");
    sandbox.fails("mr-sort --preset fastq wrapped", 2, &["wrapped:5:", "four lines"]);
    sandbox.fails("sed 3d in | mr-sort --preset fastq", 2, &["-:1:", "third line"]);
    sandbox.fails("mr-sort --preset fastq short", 2, &["short:1:", "one quality for each base"]);
    sandbox.fails("mr-sort --preset fastq cut in", 2, &["cut:5:", "ends within a record"]);
}
