//! `--dry-run`: the job as a bash script of stage commands, for this machine and the current folder.

use std::fmt::Write;

use super::inputs::{Inputs, one_range};
use super::submit::Request;
use crate::record::OutputCodec;
use crate::spec::{Partitioner, Spec};
use crate::stage::sample::Grain;
use crate::sys::Result;
use crate::sys::text::{Text, quoted};

impl Request {
    /// `cuts` is the file that `--cuts` named.
    pub fn script(&self, cuts: Option<&std::path::Path>) -> Result<String> {
        super::commit::check_output(&self.output, self.conditions.overwrites)?;
        let (plan, recipe) = self.plan(&mut Inputs::open(&self.inputs, &self.conditions.cluster, None)?)?;
        let flag = |name: &str, command: &Option<Text>| {
            command.as_ref().map_or(String::new(), |command| format!(" --{name} {}", quoted(command)))
        };
        let (mapper, output) = (flag("mapper", &recipe.mapper), quoted(&self.output));
        let part = |number: u32| match recipe.codec {
            None => format!("> {output}/part-{number:05}"),
            Some(codec) => {
                format!(
                    "| {} > {output}/part-{number:05}.{}",
                    compressor(codec, recipe.compress_level),
                    codec.extension()
                )
            }
        };
        let header = recipe.reading.flags();
        let records =
            if recipe.reading.has_header() { format!(" {}{header}", recipe.spec.order_flags()) } else { String::new() };
        let mut script = String::from("set -e -o pipefail\n");
        let mut line = |text: String| _ = writeln!(script, "{text}");
        self.variables.iter().for_each(|(name, _)| line(format!("# --env sets {}", quoted(name))));
        line(format!("mkdir -p {output}; work=$(mktemp -d)"));

        let mut spec = format!("{}{header}", recipe.spec);
        if self.total_order || cuts.is_some() {
            let keys = match (self.grain(), &recipe.spec.partitioner) {
                (Grain::Keys(keys), Partitioner::Hash { .. }) => keys,
                _ => recipe.spec.cut_keys(),
            };
            let inputs: Vec<_> = self.inputs.iter().map(quoted).collect();
            let sample = format!(
                "mr-split --sample {} {}{header} --partition-keys {keys}{mapper} -- {}",
                recipe.spec.partitions,
                recipe.spec.order_flags(),
                inputs.join(" ")
            );
            line(format!("{} > \"$work\"/cuts", cuts.map_or(sample, |file| format!("cat -- {}", quoted(file)))));
            spec = format!(
                "{}{header} --cuts \"$work\"/cuts",
                Spec { partitioner: Partitioner::Hash { keys }, ..recipe.spec.clone() }
            );
        }
        for (planned, map) in plan.splits.iter().zip(0..) {
            let place = planned.host.as_ref().map_or(String::new(), |host| format!("  # on {host}"));
            line(match (&recipe.mapper, recipe.map_only) {
                (None, true) => {
                    let top = recipe.spec.header.as_ref().filter(|_| map == 0);
                    let top = top.map_or(String::new(), |header| format!("printf %s {}; ", quoted(header)));
                    format!("{{ {top}mr-split --cat {}{records}; }} {}{place}", planned.split, part(map))
                }
                (Some(command), true) => {
                    let files = planned.split.ranges.iter().enumerate().map(|(index, range)| {
                        let (split, file) = (one_range(&planned.split, index), quoted(&range.path));
                        format!(
                            "mr-split --cat {split}{records} | MR_INPUT_FILE={file} bash --norc -c {}; ",
                            quoted(command)
                        )
                    });
                    format!("{{ :; {}}} {}{place}", files.collect::<String>(), part(map))
                }
                (_, false) => format!(
                    "mr-map-spill --split {} {spec}{mapper}{} -o \"$work\"/map-{map:05}{place}",
                    planned.split,
                    flag("combiner", &recipe.combiner)
                ),
            });
        }
        for partition in (0..recipe.spec.partitions).filter(|_| !recipe.map_only) {
            line(format!(
                "mr-reduce --partition {partition} \"$work\"/map-*{} {}",
                flag("reducer", &recipe.reducer),
                part(partition)
            ));
        }
        line(format!("touch {output}/_SUCCESS; rm -r \"$work\""));
        Ok(script)
    }
}

/// The codec's own program, as a filter.
fn compressor(codec: OutputCodec, level: Option<u8>) -> String {
    let program = match codec {
        OutputCodec::Gzip => "gzip",
        OutputCodec::Bzip2 => "bzip2",
        OutputCodec::Zstd if level > Some(19) => "zstd --ultra",
        OutputCodec::Zstd => "zstd",
        _ => codec.extension(),
    };
    level.map_or(program.to_owned(), |level| format!("{program} -{level}"))
}
