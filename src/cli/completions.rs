//! `dlqctl completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::exit::Exit;
use super::session::Session;
use crate::error::Result;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl completions bash > ~/.local/share/bash-completion/completions/dlqctl
  dlqctl completions fish > ~/.config/fish/completions/dlqctl.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dlqctl", &mut script);
        session.ui.write(&script);
        Ok(Exit::DONE)
    }
}
