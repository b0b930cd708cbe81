//! Writes the benchmark's seeded inputs: `shapes SHAPE BYTES [SEED]`.

use std::io::{self, BufWriter, Write};

use fastrand::Rng;

type Line = Vec<u8>;

/// Draws from a list, the nth item with a probability proportional to 1/n.
struct Zipf {
    items: Vec<String>,
    cumulative: Vec<f64>,
}

impl Zipf {
    fn new(count: usize, item: impl FnMut(usize) -> String) -> Self {
        let sums = (1..=count).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self { items: (0..count).map(item).collect(), cumulative: sums.collect() }
    }

    fn draw(&self, random: &mut Rng) -> &str {
        let point = random.f64() * self.cumulative[self.cumulative.len() - 1];
        &self.items[self.cumulative.partition_point(|&sum| sum < point)]
    }
}

fn word(random: &mut Rng, lengths: std::ops::RangeInclusive<usize>) -> String {
    (0..random.usize(lengths)).map(|_| random.lowercase()).collect()
}

type Shape = Box<dyn FnMut(&mut Rng, &mut Line) -> io::Result<()>>;

/// A shape whose first line or lines are `header`.
fn headed(header: String, mut record: impl FnMut(&mut Rng, &mut Line) -> io::Result<()> + 'static) -> Shape {
    let mut header = Some(header);
    Box::new(move |random, line| match header.take() {
        Some(header) => line.write_all(header.as_bytes()),
        None => record(random, line),
    })
}

/// The chromosomes, and as many small contigs as a real reference has.
fn contigs() -> impl Iterator<Item = String> {
    (1..=22).map(|number| format!("chr{number}")).chain((0..430).map(|number| format!("chrUn_KI270{number:03}v1")))
}

/// Different numbers have different keys, which are in no order.
fn account_key(number: u64) -> u64 {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn shape(name: &str, random: &mut Rng) -> Option<Shape> {
    Some(match name {
        // 100 bytes: ten random ones, a row number, then a random filler.
        "tera" => {
            let mut row = 0u64;
            Box::new(move |random, line| {
                row += 1;
                line.extend((0..10).map(|_| random.u8(b' '..=b'~')));
                write!(line, "  {row:032X}  ")?;
                line.extend((0..53).map(|_| random.alphanumeric() as u8));
                Ok(())
            })
        }
        // About 65 bytes, of which neighbours in the result share most.
        "urls" => {
            let hosts = Zipf::new(2_000, |_| format!("https://www.{}.com", word(random, 6..=12)));
            let folders = Zipf::new(200, |_| word(random, 5..=10));
            Box::new(move |random, line| {
                let (host, section, topic) = (hosts.draw(random), folders.draw(random), folders.draw(random));
                write!(line, "{host}/{section}/{topic}/item?id={}", random.u64(..1_000_000_000_000))
            })
        }
        // ID, time, user, country, amount, product. In CSV, one product in ten needs quotes.
        "tsv" | "csv" => {
            let (is_csv, mut is_first) = (name == "csv", true);
            let users = Zipf::new(1_000_000, |_| format!("user{:07}", random.u32(..10_000_000)));
            let countries = Zipf::new(50, |_| word(random, 2..=2).to_uppercase());
            let products = Zipf::new(10_000, |_| word(random, 6..=14));
            Box::new(move |random, line| {
                write!(line, "{}\t2024-{:02}-{:02}", random.u32(..), random.u8(1..=12), random.u8(1..=28))?;
                write!(line, "T{:02}:{:02}:{:02}\t", random.u8(..24), random.u8(..60), random.u8(..60))?;
                write!(line, "{}\t{}\t", users.draw(random), countries.draw(random))?;
                write!(line, "{}.{:02}\t{}", random.u32(..10_000), random.u8(..100), products.draw(random))?;
                if is_csv {
                    let product = line.iter().rposition(|&byte| byte == b'\t').unwrap_or(0) + 1;
                    line.iter_mut().filter(|byte| **byte == b'\t').for_each(|byte| *byte = b',');
                    if random.u8(..10) == 0 {
                        line.insert(product, b'"');
                        line.extend(b", large\"");
                    }
                    if std::mem::take(&mut is_first) {
                        *line = b"id,time,user,country,amount,product".to_vec();
                    }
                }
                Ok(())
            })
        }
        // An export of a spreadsheet, with American dates over ten years and amounts such as "$1,200.50".
        "orders" => {
            let customers = Zipf::new(1_000_000, |_| format!("{} {}", word(random, 3..=8), word(random, 4..=10)));
            let products = Zipf::new(10_000, |_| word(random, 6..=14));
            headed("id,date,customer,amount,product,token".to_owned(), move |random, line| {
                let (month, day, year) = (random.u8(1..=12), random.u8(1..=28), random.u16(2017..=2026));
                write!(line, "{},{month:02}/{day:02}/{year},{},", random.u32(..), customers.draw(random))?;
                let most = [100, 1_000, 10_000, 100_000][random.usize(..4)];
                match (random.u32(..most), random.u8(..100)) {
                    (dollars @ ..1000, cents) => write!(line, "${dollars}.{cents:02}")?,
                    (dollars, cents) => write!(line, "\"${},{:03}.{cents:02}\"", dollars / 1000, dollars % 1000)?,
                }
                write!(line, ",{},{:012x}", products.draw(random), random.u64(..1 << 48))
            })
        }
        // 100 bytes: one of 4 million accounts, of 1 million users and of 10 regions, an amount, one of the first 20,000
        // accounts, and a filler.
        "events" => Box::new(|random, line| {
            let (account, user, region) =
                (account_key(random.u64(..4_000_000)), random.u32(..1_000_000), random.u8(..10));
            write!(line, "{account:016x}\tuser{user:07}\tregion{region}\t")?;
            write!(
                line,
                "{}.{:02}\t{:016x}\t",
                random.u32(..10_000),
                random.u8(..100),
                account_key(random.u64(..20_000))
            )?;
            line.extend((line.len()..99).map(|_| random.alphanumeric() as u8));
            Ok(())
        }),
        // 50 bytes: each account once, and its name.
        "accounts" => {
            let mut numbers = 0..;
            Box::new(move |random, line| {
                write!(line, "{:016x}\t{}", numbers.next().map_or(0, account_key), word(random, 32..=32))
            })
        }
        // 50 bytes. A file of 500 MB has about 4.5 million different ones.
        "repeats" => Box::new(|random, line| {
            let seed = random.u64(..5_300_000);
            write!(line, "{}", word(&mut Rng::with_seed(seed), 49..=49))
        }),
        // Paired reads of 100 bases on a genome like the human one. One in fifty is not placed.
        "sam" => {
            let contigs = contigs().map(|name| format!("@SQ\tSN:{name}\tLN:250000000\n"));
            headed(format!("@HD\tVN:1.6\tSO:unsorted\n{}@RG\tID:lane1", contigs.collect::<String>()), |random, line| {
                let (contig, start) = (random.u8(1..=22), random.u32(1..249_000_000));
                write!(line, "A00123:45:HXXYZ:1:{}:{}:{}\t", random.u16(1101..2679), random.u16(..), random.u16(..))?;
                match random.u8(..50) {
                    0 => write!(line, "77\t*\t0\t0\t*\t*\t0\t0\t")?,
                    _ => write!(line, "99\tchr{contig}\t{start}\t60\t100M\t=\t{}\t350\t", start + 250)?,
                }
                line.extend((0..100).map(|_| b"ACGT"[random.usize(..4)]));
                line.push(b'\t');
                line.extend((0..100).map(|_| b"FFFFFF:,"[random.usize(..8)]));
                write!(line, "\tNM:i:{}\tRG:Z:lane1", random.u8(..4))
            })
        }
        // Variants of three samples on the same genome.
        "vcf" => {
            let mut header = "##fileformat=VCFv4.2\n".to_owned();
            header.extend(contigs().map(|name| format!("##contig=<ID={name},length=250000000>\n")));
            for (kind, id, values) in [
                ("INFO", "DP", "1,Type=Integer"),
                ("INFO", "AF", "A,Type=Float"),
                ("FORMAT", "GT", "1,Type=String"),
                ("FORMAT", "AD", "R,Type=Integer"),
                ("FORMAT", "GQ", "1,Type=Integer"),
            ] {
                header += &format!("##{kind}=<ID={id},Number={values},Description=\"{id}\">\n");
            }
            headed(header + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\tB\tC", |random, line| {
                let (contig, position, id) = (random.u8(1..=22), random.u32(1..249_000_000), random.u32(..));
                let change = ["A\tG", "C\tT", "G\tA", "T\tTC"][random.usize(..4)];
                write!(line, "chr{contig}\t{position}\trs{id}\t{change}\t{}\tPASS\t", random.u16(..3000))?;
                write!(line, "DP={};AF=0.{:03}\tGT:AD:GQ", random.u8(..), random.u16(..1000))?;
                (0..3).try_for_each(|_| {
                    write!(line, "\t0/1:{},{}:{}", random.u8(..60), random.u8(..60), random.u8(..100))
                })
            })
        }
        // About 42 bytes: chromosome, start, end, name, score, strand.
        "bed" => Box::new(|random, line| {
            let (chromosome, start) = (random.u8(1..=22), random.u32(..250_000_000));
            write!(
                line,
                "chr{chromosome}\t{start}\t{}\tread{}",
                start + random.u32(50..500),
                random.u32(..100_000_000)
            )?;
            write!(line, "\t{}\t{}", random.u8(..=60), if random.bool() { '+' } else { '-' })
        }),
        // Seven bytes with the newline. A 300 MB file has about 2.5 million different ones.
        // As prose they are ten to a line.
        "words" | "prose" => {
            let (words, more) = (Zipf::new(3_400_000, |_| word(random, 4..=8)), if name == "prose" { 9 } else { 0 });
            Box::new(move |random, line| {
                write!(line, "{}", words.draw(random))?;
                (0..more).try_for_each(|_| write!(line, " {}", words.draw(random)))
            })
        }
        "ints" => Box::new(|random, line| write!(line, "{}", random.i64(-9_999_999_999_999..=9_999_999_999_999))),
        "floats" => Box::new(|random, line| write!(line, "{:.6}e{}", random.f64() * 20.0 - 10.0, random.i32(-20..20))),
        "versions" => {
            let packages = Zipf::new(5_000, |_| word(random, 3..=12));
            Box::new(move |random, line| {
                let (major, minor, patch) = (random.u8(..12), random.u8(..40), random.u16(..300));
                write!(line, "{}-{major}.{minor}.{patch}.tar.gz", packages.draw(random))
            })
        }
        // As `du -h` prints them.
        "sizes" => Box::new(|random, line| {
            let unit = ["K", "K", "M", "G"][random.usize(..4)];
            write!(line, "{:.1}{unit}\t./{}/{}", random.f64() * 999.0, word(random, 3..=8), word(random, 4..=12))
        }),
        "equal" => Box::new(|_, line| write!(line, "every line of this file is the very same line")),
        "six" => Box::new(|random, line| {
            let level = ["debug", "error", "fatal", "info", "trace", "warning"][random.usize(..6)];
            write!(line, "{level}\t{}\t{}", word(random, 5..=20), random.u32(..))
        }),
        "letters" => Box::new(|random, line| write!(line, "{}", random.alphanumeric())),
        "long" => Box::new(|random, line| write!(line, "{}", word(random, 5_000..=15_000))),
        "huge" => Box::new(|random, line| write!(line, "{}", word(random, 10_000_000..=10_000_000))),
        "prefixed" => {
            let prefix = word(random, 1000..=1000);
            Box::new(move |random, line| write!(line, "{prefix}{}", random.u64(..)))
        }
        "columns" => Box::new(|random, line| {
            (0..39).try_for_each(|_| write!(line, "{}\t", random.u16(..5000)))?;
            write!(line, "{}\tend", random.u32(..))
        }),
        // Any bytes but newlines.
        "noise" => Box::new(|random, line| {
            line.extend((0..random.usize(20..180)).map(|_| random.u8(..)).filter(|&byte| byte != b'\n'));
            Ok(())
        }),
        _ => return None,
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const USAGE: &str = "usage: shapes SHAPE BYTES [SEED]";
    let mut arguments = std::env::args().skip(1);
    let (name, size): (_, usize) = (arguments.next().ok_or(USAGE)?, arguments.next().ok_or(USAGE)?.parse()?);
    let mut random = Rng::with_seed(arguments.next().map_or(Ok(1), |seed| seed.parse())?);
    let mut next_line = shape(&name, &mut random).ok_or("no such shape")?;

    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    let (mut line, mut written) = (Line::new(), 0);
    while written < size {
        line.clear();
        next_line(&mut random, &mut line)?;
        line.push(b'\n');
        out.write_all(&line)?;
        written += line.len();
    }
    Ok(out.flush()?)
}
