//! Running a profile's `password_command`.

use std::fmt::Display;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::error::{Error, Result};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Kills the shell when it is dropped unfinished, and its process group if it leads one.
struct Shell(Child);

impl Drop for Shell {
    fn drop(&mut self) {
        if let Some(id) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process_group(id, Signal::KILL);
            _ = self.0.start_kill();
        }
    }
}

/// Returns what the command prints. Dropping the future kills the command.
pub async fn run(command: &str) -> Result<String> {
    let mut shell = Command::new("sh");
    // The command keeps stderr for its prompts. Our stdin may be carrying an archive.
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped());
    // A group lets us kill the shell's children too, but a background group cannot read a terminal.
    if std::fs::File::open("/dev/tty").is_err() {
        shell.process_group(0);
    }
    let mut shell = Shell(shell.spawn().map_err(failed)?);
    let mut output = Vec::new();
    if let Some(stdout) = &mut shell.0.stdout {
        stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output).await.map_err(failed)?;
    }
    if output.len() as u64 > MAX_OUTPUT_BYTES {
        let limit = MAX_OUTPUT_BYTES >> 20;
        return Err(failed(format_args!("it printed more than the limit of {limit} MiB")));
    }
    let status = shell.0.wait().await.map_err(failed)?;
    if !status.success() {
        return Err(failed(status));
    }
    String::from_utf8(output).map_err(|_| failed("it did not print text"))
}

fn failed(why: impl Display) -> Error {
    Error::usage(format!("the profile's password_command failed: {why}"))
}
