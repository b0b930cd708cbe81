//! From Hadoop's flags and properties to a request for a job.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use super::commands::Processor;
use super::environment;
use super::flags::Flags;
use super::inputs::{self, PathFault, Splitting, local_path};
use super::key_options::{self, WHOLE_KEY};
use super::properties::{Properties, split_definition};
use super::shipped::ShippedFiles;
use crate::error::{Result, bail, shown};
use crate::hadoop::{BlockCodec, Dialect, FieldRange, HadoopInputFormat, JavaHash, KEY_END, Recut};
use crate::job::{Request, RuntimeConfig};
use crate::os::sizes;
use crate::record::{InputFormat, OutputCodec};
use crate::spec::{Key, Order, Partitioner, Spec};
use crate::spill::Compression;
use crate::stage::JobSpec;
use crate::text::ByteString;

const LOCAL_BLOCK_SIZE: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
enum InputClass {
    Text,
    KeyValue,
    NLine,
}

pub(super) struct Translator<'a> {
    flags: &'a Flags,
    pub properties: Properties,
    /// The request's files are in here until it has been submitted.
    shipped: ShippedFiles,
}

/// The name of one of Hadoop's own classes without its package. Any other stays whole, and so matches nothing.
fn short_name(class: &str) -> &str {
    if class.starts_with("org.apache.hadoop.") { class.rsplit('.').next().unwrap_or(class) } else { class }
}

fn refuse_class<T>(what: &str, class: &str, choices: &str) -> Result<T> {
    bail!("the {what} {} cannot run here; choose {choices}", shown(class))
}

fn refuse_unsupported(flags: &Flags, properties: &Properties) -> Result<()> {
    if let Some(reader) = &flags.inputreader {
        return refuse_class("-inputreader", reader, "an -inputformat, or textinputformat.record.delimiter");
    }
    let output_format = flags.outputformat.clone().or(properties.word("mapred.output.format.class"));
    if let Some(class) = output_format.filter(|class| short_name(class) != "TextOutputFormat") {
        return refuse_class("output format", &class, "TextOutputFormat");
    }
    // Hadoop's own grouping comparators make no difference to a command, which sees no groups.
    let grouping = properties.word("mapreduce.job.output.group.comparator.class");
    if let Some(class) = grouping.filter(|class| short_name(class) == class) {
        return refuse_class("grouping comparator", &class, "none");
    }
    if properties.parsed("mapreduce.fileoutputcommitter.marksuccessfuljobs")? == Some(false) {
        bail!("_SUCCESS is always written; leave out mapreduce.fileoutputcommitter.marksuccessfuljobs");
    }
    let file_system = properties.word("fs.defaultFS").into_iter().chain(flags.fs.clone()).last();
    if let Some(name) = file_system.filter(|name| name != "local" && !name.starts_with("file:")) {
        bail!("the file system {} is not on this machine; copy the data here, or mount it", shown(&name));
    }
    Ok(())
}

impl<'a> Translator<'a> {
    pub(super) fn new(flags: &'a Flags, properties: Properties) -> Result<Self> {
        refuse_unsupported(flags, &properties)?;
        Ok(Self { shipped: ShippedFiles::gather(flags, &properties)?, flags, properties })
    }

    /// `runtime` has what the `mrkit.` properties set, and Hadoop's own properties are applied on top of it.
    pub(super) fn request(&mut self, runtime: RuntimeConfig) -> Result<Request, PathFault> {
        let (flags, input, reduces) = (self.flags, self.input()?, self.reduces()?);
        let processor = |flag, argument| Processor::parse(flag, argument, |name| self.shipped.has(name));
        let mapper = processor("-mapper", &flags.mapper)?;
        let (combiner, reducer) = match reduces {
            0 => (Processor::Identity, Processor::Identity),
            _ => (processor("-combiner", &flags.combiner)?, processor("-reducer", &flags.reducer)?),
        };
        let combiner = if reducer == Processor::Aggregate { Processor::Identity } else { combiner };
        let has_offset_keys = mapper == Processor::Identity && input != InputClass::KeyValue;
        if has_offset_keys && (&reducer, &combiner) != (&Processor::Identity, &Processor::Identity) {
            let fault = "without a mapper the keys are offsets, which Hadoop gives to no command; add -mapper cat";
            return Err(crate::error::Error::failed(fault).into());
        }

        let (spec, dialect) = (self.spec(reduces, has_offset_keys)?, self.dialect(reduces, &reducer)?);
        let format = self.input_format(input, &mapper, reduces)?;
        let mut job_spec = JobSpec {
            input_format: InputFormat::plain(spec.framing).in_hadoop_format(format.clone()),
            spec,
            mapper: self.command_line(mapper)?,
            combiner: self.command_line(combiner)?,
            reducer: self.command_line(reducer)?,
            map_only: reduces == 0,
            right: None,
            part_suffix: String::new(),
            codec: self.codec()?,
            compress_level: None,
            dialect: Some(dialect),
            drops_empty_parts: flags.lazy_output,
        };
        let (runtime, variables) = (self.runtime(runtime)?, self.variables()?);
        let may_fail = self.properties.parsed("stream.non.zero.exit.is.failure")? == Some(false);
        let dir_option = |name| self.properties.parsed(&format!("mapreduce.input.fileinputformat.input.dir.{name}"));
        let is_recursive = dir_option("recursive")? == Some(true);
        let skips_subdirs = dir_option("nonrecursive.ignore.subdirs")? == Some(true);
        let splitting = self.splitting(input)?;
        self.properties.check_unused()?;

        let output = local_path(flags.output.as_encoded_bytes())?;
        if output.symlink_metadata().is_ok() {
            return Err(PathFault::BadPath(format!("the output {} already exists; remove it", shown(&output))));
        }
        let files = inputs::list(&flags.input, is_recursive, skips_subdirs)?;
        let splits = inputs::split(&files, splitting, format.delimiter.as_ref())?;
        job_spec.drops_empty_parts |= job_spec.map_only && splits.is_empty();

        // Tasks expect to find these properties.
        let output_uri = format!("file:{}", std::path::absolute(&output).unwrap_or_default().display());
        self.properties.set("mapreduce.job.reduces", ByteString::new(reduces.to_string()));
        self.properties.set("mapreduce.job.maps", ByteString::new(splits.len().to_string()));
        self.properties.set("mapreduce.output.fileoutputformat.outputdir", ByteString::new(output_uri));
        let given: Vec<_> = variables.iter().map(|(name, _)| name).collect();
        Ok(Request {
            files: self.shipped.finish(&environment::script(&self.properties, &given, &splits, may_fail))?,
            inputs: Vec::new(),
            join: None,
            ranges: Some(splits.into_iter().map(|split| split.range).collect()),
            output,
            job_spec,
            has_partitions: true,
            cuts: None,
            total_order: false,
            split_size: None,
            variables,
            runtime,
            is_queued: false,
        })
    }

    fn command_line(&self, processor: Processor) -> Result<Option<ByteString>> {
        let Processor::Words(mut words) = processor else { return Ok(None) };
        let real = words[0].path().canonicalize().ok();
        let is_program = |file: &&Path| real.is_some() && file.canonicalize().ok() == real;
        if let Some(file) = self.flags.file.iter().map(Path::new).find(is_program) {
            words[0] = ByteString::new(file.file_name().unwrap_or_default());
        }
        self.shipped.make_executable(words[0].path())?;
        Ok(Some(environment::command_line(&words)))
    }

    fn reduces(&self) -> Result<u32> {
        let count = self.flags.reduces.or(self.properties.parsed("mapreduce.job.reduces")?).unwrap_or(1);
        Ok(if self.flags.reducer.as_ref().is_some_and(|reducer| reducer == "NONE") { 0 } else { count })
    }

    fn input(&self) -> Result<InputClass> {
        let class = self.flags.inputformat.clone().or(self.properties.word("mapred.input.format.class"));
        match class.as_deref().map(short_name) {
            None | Some("TextInputFormat") => Ok(InputClass::Text),
            Some("KeyValueTextInputFormat") => Ok(InputClass::KeyValue),
            Some("NLineInputFormat") => Ok(InputClass::NLine),
            _ => refuse_class("input format", &class.unwrap_or_default(), "the Text, KeyValueText or NLine one"),
        }
    }

    /// Whether a command's stream, such as "map.output", carries keys alone.
    fn is_key_only(&self, stream_name: &str) -> Result<bool> {
        let id = self.flags.io.clone().or(self.properties.word(&format!("stream.{stream_name}")));
        match id.map(|id| id.to_ascii_lowercase()).as_deref() {
            None | Some("text") => Ok(false),
            Some("keyonlytext") => Ok(true),
            Some(id) => bail!("{} records are not supported; choose text or keyonlytext", shown(id)),
        }
    }

    fn output_joint(&self) -> ByteString {
        self.properties.separator("mapreduce.output.textoutputformat.separator")
    }

    fn input_format(&self, input: InputClass, mapper: &Processor, reduces: u32) -> Result<HadoopInputFormat> {
        let properties = &self.properties;
        let key_end =
            properties.field_separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")?.bytes()[0];
        let (is_key_only, is_mapped) = (self.is_key_only("map.input")?, *mapper != Processor::Identity);
        let ignores_key = properties.parsed("stream.map.input.ignoreKey")?.unwrap_or(input == InputClass::Text);
        // In Hadoop, only TextInputFormat reads this property.
        let delimiter = properties.delimiter("textinputformat.record.delimiter")?.filter(|_| input == InputClass::Text);
        if delimiter.is_some() && !is_mapped && reduces > 0 {
            bail!("textinputformat.record.delimiter needs a mapper here; add -mapper cat");
        }
        Ok(HadoopInputFormat {
            delimiter,
            too_long: properties.parsed("mapreduce.input.linerecordreader.line.maxlength")?,
            key_end: (input == InputClass::KeyValue).then_some(key_end),
            shows_key: !is_mapped || is_key_only || !ignores_key,
            shows_value: !is_mapped || !is_key_only,
            joint: match (is_mapped, reduces) {
                (true, _) => properties.separator("stream.map.input.field.separator"),
                (false, 0) => self.output_joint(),
                (false, _) => ByteString::from_bytes([KEY_END]),
            },
        })
    }

    /// How the output of the `side`, "map" or "reduce", is cut, and joined again for the engine or for a part.
    fn recut(&self, side: &str, is_final: bool) -> Result<Recut> {
        let is_key_only = self.is_key_only(&format!("{side}.output"))?;
        let fields = self.properties.parsed(&format!("stream.num.{side}.output.key.fields"))?;
        let fields = if is_key_only { usize::MAX } else { fields.map_or(1, NonZeroUsize::get) };
        Ok(Recut {
            separator: self.properties.field_separator(&format!("stream.{side}.output.field.separator"))?,
            fields,
            enough_fields: fields,
            joint: match is_final {
                false => ByteString::from_bytes([KEY_END]),
                true if is_key_only => ByteString::default(),
                true => self.output_joint(),
            },
        })
    }

    fn dialect(&self, reduces: u32, reducer: &Processor) -> Result<Dialect> {
        let (mapper_output, mut combiner_output) = (self.recut("map", reduces == 0)?, self.recut("reduce", false)?);
        let reducer_joint = self.properties.separator("stream.reduce.input.field.separator");
        let reducer_joint = (!self.is_key_only("reduce.input")?).then_some(reducer_joint);
        let output_joint = (!self.is_key_only("map.output")?).then(|| self.output_joint());
        // Hadoop may cut a combiner's key shorter than the mapper's, but leaves the record in its place. Here it is
        // sorted again, so it keeps all of its key wherever that changes no byte.
        let separator = Some(&mapper_output.separator).filter(|separator| separator.bytes().len() == 1);
        let last_joint = if *reducer == Processor::Identity { &output_joint } else { &reducer_joint };
        if [Some(&combiner_output.separator), reducer_joint.as_ref(), last_joint.as_ref()] == [separator; 3] {
            combiner_output.fields = combiner_output.fields.max(mapper_output.fields);
        }
        Ok(Dialect {
            mapper_output,
            reducer_joint,
            combiner_output,
            reducer_output: self.recut("reduce", true)?,
            output_joint,
            aggregates: *reducer == Processor::Aggregate,
        })
    }

    fn spec(&self, reduces: u32, has_offset_keys: bool) -> Result<Spec> {
        let mut key = Key::field(1, if has_offset_keys { Order::Numeric } else { Order::Text });
        match self.properties.word("mapreduce.job.output.key.comparator.class") {
            None => {}
            Some(class) if short_name(&class) == "Text$Comparator" => {}
            Some(class) if short_name(&class) == "KeyFieldBasedComparator" && !has_offset_keys => {
                let fields = key_options::parse(&self.properties, "mapreduce.partition.keycomparator.options")?;
                if !fields.ranges.is_empty() {
                    (key.order, key.key_fields) = (Order::KeyFields, Some(fields));
                }
            }
            Some(class) => return refuse_class("comparator", &class, "KeyFieldBasedComparator, with a mapper"),
        }
        let class = self.flags.partitioner.clone().or(self.properties.word("mapred.partitioner.class"));
        let first_fields = self.properties.parsed("num.key.fields.for.partition")?;
        let hash = match class.as_deref().map(short_name) {
            None | Some("HashPartitioner") if has_offset_keys => JavaHash::Offset,
            None | Some("HashPartitioner") => JavaHash::Bytes,
            Some("KeyFieldBasedPartitioner") => {
                let mut fields = key_options::parse(&self.properties, "mapreduce.partition.keypartitioner.options")?;
                if let Some(count) = first_fields {
                    let range = FieldRange { end: Some((count, 0)), ..WHOLE_KEY };
                    fields.ranges = (count > 0).then_some(range).into_iter().collect();
                }
                JavaHash::Fields(fields)
            }
            _ => {
                let choices = "HashPartitioner or KeyFieldBasedPartitioner, or use mr-jobtracker run --total-order";
                return refuse_class("partitioner", &class.unwrap_or_default(), choices);
            }
        };
        let (keys, partitions, partitioner) = (vec![key], reduces.max(1), Partitioner::Java(hash));
        let spec = Spec { separator: Some(KEY_END), keys, partitions, partitioner, ..Spec::plain() };
        spec.validate().map(|()| spec)
    }

    fn codec(&self) -> Result<Option<OutputCodec>> {
        let class = self.properties.word("mapreduce.output.fileoutputformat.compress.codec");
        if self.properties.parsed("mapreduce.output.fileoutputformat.compress")? != Some(true) {
            return Ok(None);
        }
        Ok(Some(match class.as_deref().map(short_name) {
            None | Some("DefaultCodec" | "DeflateCodec") => OutputCodec::Deflate,
            Some("GzipCodec") => OutputCodec::Gzip,
            Some("BZip2Codec") => OutputCodec::Bzip2,
            Some("ZStandardCodec") => OutputCodec::Zstd,
            Some("SnappyCodec") => OutputCodec::Blocks(BlockCodec::Snappy),
            Some("Lz4Codec") => OutputCodec::Blocks(BlockCodec::Lz4),
            _ => refuse_class("codec", &class.unwrap_or_default(), "Default, Gzip, BZip2, ZStandard, Snappy or Lz4")?,
        }))
    }

    fn runtime(&self, mut runtime: RuntimeConfig) -> Result<RuntimeConfig> {
        let (properties, tuning) = (&self.properties, &mut runtime.tuning);
        let count = |name| properties.parsed::<usize>(name);
        tuning.task_memory =
            properties.parsed::<u32>("mapreduce.task.io.sort.mb")?.map(|megabytes| u64::from(megabytes) << 20);
        if let Some(share) = properties.share("mapreduce.map.sort.spill.percent")? {
            tuning.spill_percent = (share * 100.0).max(1.0) as u8;
        }
        tuning.fan_in = count("mapreduce.task.io.sort.factor")?.map(|factor| factor.max(2));
        tuning.spills_to_combine =
            count("mapreduce.map.combine.minspills")?.map_or(tuning.spills_to_combine, |n| n.max(2));
        tuning.copiers = count("mapreduce.reduce.shuffle.parallelcopies")?.map_or(tuning.copiers, |n| n.clamp(1, 64));
        tuning.slow_start = properties.share("mapreduce.job.reduce.slowstart.completedmaps")?.unwrap_or(0.0);
        if properties.parsed("mapreduce.map.output.compress")? == Some(true) {
            tuning.compression = Compression::IfSmaller;
        }
        let attempts = count("mapreduce.map.maxattempts")?.max(count("mapreduce.reduce.maxattempts")?);
        runtime.attempts = attempts.map_or(runtime.attempts, |attempts| attempts.clamp(1, 1000) as u32);
        runtime.task_timeout =
            properties.parsed("mapreduce.task.timeout")?.map_or(runtime.task_timeout, Duration::from_millis);
        for name in ["mapreduce.map.speculative", "mapreduce.reduce.speculative"] {
            runtime.speculates &= properties.parsed(name)? != Some(false);
        }
        Ok(runtime)
    }

    fn variables(&self) -> Result<Vec<(ByteString, ByteString)>> {
        let variable = |definition| {
            let (name, value) = split_definition(definition)?;
            // Hadoop keeps these in one list, separated by spaces, so a value ends at its first.
            Ok((name, ByteString::from_bytes(value.bytes().split(|&byte| byte == b' ').next().unwrap_or_default())))
        };
        self.flags.cmdenv.iter().map(variable).collect()
    }

    fn splitting(&self, input: InputClass) -> Result<Splitting> {
        let size = |name| {
            let parse = |word: String| sizes::parse(&word, 1).or_else(|why| bail!("{name}: {why}"));
            self.properties.word(name).map(parse).transpose()
        };
        let block = size("fs.local.block.size")?.or(size("dfs.blocksize")?).unwrap_or(LOCAL_BLOCK_SIZE);
        let least = size("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(0);
        let lines = self.properties.parsed("mapreduce.input.lineinputformat.linespermap")?.map_or(1, NonZeroUsize::get);
        Ok(if input == InputClass::NLine { Splitting::Lines(lines) } else { Splitting::Bytes { least, block } })
    }
}
