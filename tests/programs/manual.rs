//! Runs the manual's `console` examples, and compares what they print.

use crate::support::{Sandbox, repository};

/// A page's examples run in turn, in one folder that has `testdata`. A line that starts with `$ ` is a command, one
/// with `> ` continues it, and the rest is its standard output.
fn check_page(page: &std::path::Path) -> usize {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(repository().join("testdata"), sandbox.path("testdata")).unwrap();
    let text = std::fs::read_to_string(page).unwrap();
    let mut examples: Vec<(String, String)> = Vec::new();
    for line in text.split("```console\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
        match (line.strip_prefix("$ "), line.strip_prefix("> "), examples.last_mut()) {
            (Some(command), ..) => examples.push((command.into(), String::new())),
            (_, Some(more), Some((command, _))) => *command += &format!("\n{more}"),
            (.., example) => example.unwrap().1 += &format!("{line}\n"),
        }
    }
    for (command, printed) in &examples {
        assert_eq!(&sandbox.ok(&format!("set +o pipefail; {command}")), printed, "{}: {command}", page.display());
    }
    examples.len()
}

#[test]
fn the_examples_print_what_the_manual_says() {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .chain([repository().join("README.md")])
        .filter(|page| page.extension().is_some_and(|suffix| suffix == "md"));
    assert!(pages.map(|page| check_page(&page)).sum::<usize>() > 5);
}
