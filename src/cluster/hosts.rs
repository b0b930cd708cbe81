//! The hosts that a job may use, and the hosts file.

use serde::{Deserialize, Serialize};

use crate::bail;
use crate::sys::sizes::{Memory, parse_memory};
use crate::sys::text::Text;
use crate::sys::{Result, shown};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// `[user@]host`, as ssh takes it.
    pub login: String,
    pub slots: Option<usize>,
    pub memory: Option<Memory>,
    pub rack: Option<String>,
    pub scratch: Vec<Text>,
}

impl Host {
    pub fn named(login: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || "._-@:%+/[]\\".contains(c);
        if login.is_empty() || login.starts_with('-') || !login.chars().all(is_plain) {
            bail!("'{}' is no host name; write [user@]host", shown(login));
        }
        Ok(Self { login: login.to_owned(), ..Self::default() })
    }

    pub fn name(&self) -> &str {
        self.login.rsplit('@').next().unwrap_or_default()
    }

    /// Whether `login` is this host, with or without a user.
    pub fn answers_to(&self, login: &str) -> bool {
        self.name().eq_ignore_ascii_case(login.rsplit('@').next().unwrap_or_default())
    }

    fn parse(line: &str) -> Result<Self> {
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let mut words = line.split_whitespace();
        let mut host = Self::named(words.next().unwrap_or_default())?;
        for word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let understood = match name.to_ascii_lowercase().as_str() {
                _ if value.is_empty() => None,
                "slots" => value.parse().ok().filter(|&slots| slots > 0).map(|slots| host.slots = Some(slots)),
                "memory" => parse_memory(value).ok().map(|memory| host.memory = Some(memory)),
                "rack" => Some(value.to_owned()).map(|rack| host.rack = Some(rack)),
                "scratch" => {
                    Some(Text::new(value.strip_prefix("~/").unwrap_or(value))).map(|folder| host.scratch.push(folder))
                }
                _ => None,
            };
            if understood.is_none() {
                bail!(
                    "cannot use '{}'; a line is [user@]host [slots=N] [memory=SIZE] [rack=NAME] [scratch=DIR]",
                    shown(word)
                );
            }
        }
        Ok(host)
    }
}

pub fn parse_file(name: &str, text: &str) -> Result<Vec<Host>> {
    let lines = text.trim_start_matches('\u{FEFF}').lines().flat_map(|line| line.split('\r'));
    let lines = lines
        .map(|line| line.split('#').next().unwrap_or_default().trim())
        .zip(1..)
        .filter(|(line, _)| !line.is_empty());
    let parsed = lines.map(|(line, number)| Host::parse(line).or_else(|error| bail!("{name}:{number}: {error}")));
    let hosts = parsed.collect::<Result<Vec<_>>>()?;
    if hosts.is_empty() {
        bail!("{name} names no host; write one on each line");
    }
    Ok(hosts)
}

/// Parts `host:path`, unless a path of that name exists here.
pub fn remote_path(argument: &std::path::Path) -> Option<(Host, Text)> {
    let bytes = argument.as_os_str().as_encoded_bytes();
    let (login, path) = bytes.split_at(bytes.iter().position(|&byte| byte == b':')?);
    let is_here = argument.symlink_metadata().is_ok() || argument.with_added_extension("spill").exists();
    if is_here || login.contains(&b'/') || path.starts_with(b"://") {
        return None;
    }
    let path = path[1..].strip_prefix(b"~/").unwrap_or(&path[1..]);
    Some((Host::named(str::from_utf8(login).ok()?).ok()?, Text::from_bytes(if path.is_empty() { b"." } else { path })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_file_reads_as_people_save_it() {
        let hosts = parse_file("f", "\u{FEFF}# ours\r\n\r\n  me@a\tSlots = 4 memory=1GB # big\r\nb rack=r1 scratch=/x")
            .unwrap();
        let a = Host { slots: Some(4), memory: Some(Memory::Bytes(1 << 30)), ..Host::named("me@a").unwrap() };
        assert_eq!(
            hosts,
            [a, Host { rack: Some("r1".into()), scratch: vec![Text::new("/x")], ..Host::named("b").unwrap() }]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for bad in ["a slots=0", "a cores=2", "a b", "-oProxyCommand=x", "a;b", "a memory=lots"] {
            assert!(parse_file("f", &format!("ok\n{bad}")).unwrap_err().to_string().starts_with("f:2: "), "{bad}");
        }
    }
}
