//! Writes every program's man pages and shell completions, from its flags: `manuals SHARE-FOLDER`.

use std::fs::{self, File};
use std::path::PathBuf;

use clap_complete::Shell;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let share = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: manuals SHARE-FOLDER")?);
    let folder = |name: &str| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    for mut command in mrkit::cli::commands() {
        let name = command.get_name().to_owned();
        clap_mangen::generate_to(command.clone(), folder("man/man1")?)?;
        for (shell, place, file) in [
            (Shell::Bash, "bash-completion/completions", name.clone()),
            (Shell::Zsh, "zsh/site-functions", format!("_{name}")),
            (Shell::Fish, "fish/vendor_completions.d", format!("{name}.fish")),
        ] {
            clap_complete::generate(shell, &mut command, &name, &mut File::create(folder(place)?.join(file))?);
        }
    }
    Ok(())
}
