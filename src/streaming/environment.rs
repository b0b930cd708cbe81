//! The script that starts each command with the variables that Hadoop gives a task. It is one of the job's files, so
//! that no property shows on a command line.

use std::fmt::Write;

use super::inputs::Piece;
use super::properties::{OLD_NAMES, Properties};
use crate::sys::text::{Text, quoted};

pub const LAUNCHER: &str = ".hadoop";

/// It is sourced, with the command's words for its arguments.
const SCRIPT: &str = include_str!("launcher.bash");

pub struct Launcher<'a> {
    pub properties: &'a Properties,
    /// These are set already, and win over the properties.
    pub variables: &'a [(Text, Text)],
    pub pieces: &'a [Piece],
    pub forgives_failure: bool,
}

impl Launcher<'_> {
    pub fn script(&self) -> String {
        let mut script = String::new();
        for (name, value) in self.properties.all() {
            let old_name = OLD_NAMES.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
            for name in
                old_name.into_iter().chain([name]).map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
            {
                if !self.variables.iter().any(|pair| pair.0.bytes() == name.as_bytes()) {
                    let pair = Text::from_bytes([name.as_bytes(), b"=", value.bytes()].concat());
                    // What bash cannot take for a name, no script of the job's will ask for.
                    let _ = writeln!(script, "export {} 2> /dev/null || :", quoted(&pair));
                }
            }
        }
        for (kind, property) in [('m', "mapreduce.map.env"), ('r', "mapreduce.reduce.env")] {
            let list = self.properties.word(property).or(self.properties.word("mapred.child.env")).unwrap_or_default();
            for pair in list.split(',').filter(|pair| pair.contains('=')) {
                let _ = writeln!(script, "[[ $MR_TASK_ID != {kind}* ]] || export {}", quoted(pair.trim()));
            }
        }
        let extents: Vec<_> = self.pieces.iter().map(|piece| format!("{}+{}", piece.start, piece.len)).collect();
        let _ = writeln!(script, "__extents=({}) __forgives={}", extents.join(" "), self.forgives_failure);
        script + SCRIPT
    }
}

/// The bash command that runs `words`.
pub fn command_line(words: &[Text]) -> Text {
    Text::new(format!(". ./{LAUNCHER} {}", words.iter().map(quoted).collect::<Vec<_>>().join(" ")))
}
