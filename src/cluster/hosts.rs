//! The hosts that a job may use, and the hosts file.

use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

use crate::error::{Location, Result, bail, shown};
use crate::os::sizes::{Memory, parse_memory};
use crate::text::ByteString;

const LINE_SYNTAX: &str = "[user@]host[:port] [slots=N] [memory=SIZE] [rack=NAME] [scratch=DIR]";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Host {
    /// `[user@]host[:port]`, as the user wrote it.
    pub login: String,
    pub slots: Option<usize>,
    pub memory: Option<Memory>,
    pub rack: Option<String>,
    pub scratch: Vec<ByteString>,
}

struct LoginParts<'a> {
    user: Option<&'a str>,
    name: &'a str,
    port: Option<&'a str>,
}

impl<'a> LoginParts<'a> {
    fn split(login: &'a str) -> Self {
        let login = login.strip_prefix("ssh://").map_or(login, |rest| rest.trim_end_matches('/'));
        let (user, place) = login.rsplit_once('@').map_or((None, login), |(user, place)| (Some(user), place));
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        // The last group of a bare IPv6 address is not a port, and a stand-in for ssh may take names like `lxd:box`.
        let (name, port) = match place.rsplit_once(':') {
            Some((name, port)) if name.ends_with(']') || (!name.contains(':') && is_number(port)) => (name, Some(port)),
            _ => (place, None),
        };
        Self { user, name: name.strip_circumfix('[', ']').unwrap_or(name), port }
    }
}

impl Host {
    pub(crate) fn named(login: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || "._-@:%+/[]\\".contains(c);
        let LoginParts { user, name, port } = LoginParts::split(login);
        let is_word = |part: &str| !part.is_empty() && !part.starts_with('-');
        if !login.chars().all(is_plain) || !user.is_none_or(is_word) || !is_word(name) || name.contains(['[', ']']) {
            bail!("'{}' is no host name; write [user@]host[:port], or [fd00::1]:22 for IPv6 with a port", shown(login));
        }
        let host = Self { login: login.to_owned(), ..Self::default() };
        if port.is_some() && host.port().is_none() {
            bail!("'{}' has no port after its colon; write a number from 1 to 65535", shown(login));
        }
        Ok(host)
    }

    /// The name or address alone, as a resolver takes it.
    pub(crate) fn name(&self) -> &str {
        LoginParts::split(&self.login).name
    }

    pub(super) fn port(&self) -> Option<u16> {
        LoginParts::split(&self.login).port?.parse().ok().filter(|&port| port > 0)
    }

    /// `[user@]name`, as OpenSSH takes it.
    pub(super) fn destination(&self) -> String {
        let LoginParts { user, name, .. } = LoginParts::split(&self.login);
        user.map_or_else(|| name.to_owned(), |user| format!("{user}@{name}"))
    }

    /// Whether `login` is this host, whatever the user and the port.
    pub(crate) fn answers_to(&self, login: &str) -> bool {
        let (ours, theirs) = (self.name(), LoginParts::split(login).name);
        ours.eq_ignore_ascii_case(theirs) || ours.parse::<Ipv6Addr>().is_ok_and(|ours| theirs.parse() == Ok(ours))
    }

    fn parse(line: &str) -> Result<Self> {
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let mut words = line.split_whitespace();
        let mut host = Self::named(words.next().unwrap_or_default())?;
        for word in words {
            let (name, value) = word.split_once('=').filter(|(_, value)| !value.is_empty()).unwrap_or_default();
            match name.to_ascii_lowercase().as_str() {
                "slots" if let Ok(slots @ 1..) = value.parse() => host.slots = Some(slots),
                "memory" if let Ok(memory) = parse_memory(value) => host.memory = Some(memory),
                "rack" => host.rack = Some(value.to_owned()),
                "scratch" => host.scratch.push(ByteString::new(value.trim_prefix("~/"))),
                _ => bail!("cannot use '{}'; a line is {LINE_SYNTAX}", shown(word)),
            }
        }
        Ok(host)
    }
}

pub(crate) fn parse_file(name: &str, text: &str) -> Result<Vec<Host>> {
    let lines = text.trim_start_matches('\u{FEFF}').lines().flat_map(|line| line.split('\r'));
    let mut hosts = Vec::new();
    for (line, number) in lines.zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if !line.is_empty() {
            hosts.push(Host::parse(line).map_err(|error| error.at(Location::Line(name.to_owned(), number)))?);
        }
    }
    if hosts.is_empty() {
        bail!("{name} names no host; write one on each line");
    }
    Ok(hosts)
}

/// Splits `host:path` or `[address]:path`, unless a path of that name exists here.
pub(crate) fn remote_path(argument: &std::path::Path) -> Option<(Host, ByteString)> {
    let bytes = argument.as_os_str().as_encoded_bytes();
    let colon = bytes.iter().position(|&byte| byte == b':')?;
    let is_in_brackets = bytes[..colon].contains(&b'[') && !bytes[..colon].contains(&b']');
    let (login, path) = bytes.split_at(if is_in_brackets { memchr::memmem::find(bytes, b"]:")? + 1 } else { colon });
    let is_here = argument.symlink_metadata().is_ok() || argument.with_added_extension("spill").exists();
    if is_here || login.contains(&b'/') || path.starts_with(b"://") {
        return None;
    }
    let path = path[1..].strip_prefix(b"~/").unwrap_or(&path[1..]);
    let host = Host::named(str::from_utf8(login).ok()?).ok()?;
    Some((host, ByteString::from_bytes(if path.is_empty() { b"." } else { path })))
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
            [a, Host { rack: Some("r1".into()), scratch: vec![ByteString::new("/x")], ..Host::named("b").unwrap() }]
        );
    }

    #[test]
    fn a_login_has_a_user_a_name_and_a_port() {
        for (login, destination, name, port) in [
            ("a:22", "a", "a", Some(22)),
            ("me@corp@10.0.0.1:2222", "me@corp@10.0.0.1", "10.0.0.1", Some(2222)),
            ("ssh://me@a:22/", "me@a", "a", Some(22)),
            ("fd77::1:22", "fd77::1:22", "fd77::1:22", None),
            ("[fd77::1]", "fd77::1", "fd77::1", None),
            ("me@[fe80::1%eth0]:22", "me@fe80::1%eth0", "fe80::1%eth0", Some(22)),
            ("lxd:box", "lxd:box", "lxd:box", None),
        ] {
            let host = Host::named(login).unwrap();
            assert_eq!((host.destination().as_str(), host.name(), host.port()), (destination, name, port));
            assert!(host.answers_to(name) && !host.answers_to("fd77::2"), "{login}");
        }
        assert!(Host::named("[fd77::1]:22").unwrap().answers_to("FD77:0::01"));
        for bad in ["a:", "a:0", "a:65536", ":22", "[fd77::1", "[fd77::1]22", "[fd77::1]:x", "a[1-3]", "@a", "[-o]"] {
            assert!(Host::named(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_remote_path_starts_at_the_first_colon_outside_brackets() {
        let parts = |text: &str| remote_path(text.as_ref()).map(|(host, path)| (host.login, path));
        assert_eq!(parts("me@[fd77::1]:a]:b"), Some(("me@[fd77::1]".into(), ByteString::new("a]:b"))));
        assert_eq!(parts("a:22:[b]:c"), Some(("a".into(), ByteString::new("22:[b]:c"))));
        assert_eq!(parts("[fd77::1]"), None);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for bad in ["a slots=0", "a cores=2", "a b", "-oProxyCommand=x", "a;b", "a memory=lots"] {
            assert!(parse_file("f", &format!("ok\n{bad}")).unwrap_err().to_string().starts_with("f:2: "), "{bad}");
        }
    }
}
