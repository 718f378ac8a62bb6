//! The config file.

use crate::sample::{orders, shell_with};
use crate::support::{Shell, closed_port};

const CONFIG: &str = "config/dlqctl/config.toml";

#[tokio::test]
async fn a_read_only_profile_refuses_every_changing_command() {
    let shell = shell_with(orders()).await;
    let broker = format!("artemis://127.0.0.1:{}", closed_port());
    shell.write(
        CONFIG,
        format!("\u{feff}[profiles.look]\r\nbroker = '{broker}'\r\nread_only = true\r\n"),
    );
    for args in [
        &["resend", "q"][..],
        &["resend", "--file", "dead.csv"],
        &["resend", "--file", "dead.csv", "--to-broker", "look"],
        &["redrive", "q"],
        &["purge", "q"],
        &["export", "q", "--out", "q.csv", "--remove"],
        &["export", "--all", "--out", "q.csv", "--remove"],
        &["setup", "q"],
    ] {
        shell.run(&[args, &["-b", "look", "--yes"]].concat()).await.exits(4).says("read-only");
    }
    // These get as far as the closed port.
    shell.run(&["-b", "look", "query", "q"]).await.exits(1);
    shell.run(&["-b", "look", "redrive", "q", "--dry-run"]).await.exits(1);
}

#[tokio::test]
async fn a_bad_config_is_explained_without_its_secrets() {
    let shell = Shell::new();
    let profile = "[profiles.prod]\nbroker = 'amqp://u:hunter2@127.0.0.1:1'\n";
    for (config, says) in [
        (format!("{profile}readonly = true\n"), "line 3: unknown field `readonly`"),
        (format!("{profile}password = 'hunter2'\n"), "unknown field `password`"),
        (profile.replace("profiles", "profile"), "unknown field `profile`"),
        (profile.replace("1'", "1"), "line 2"),
        ("[profiles]\nprod = 'amqp://u:hunter2@127.0.0.1:1'\n".into(), "line 2"),
        (profile.replace("prod", "test"), "has [test]"),
        (format!("{profile}password_env = 'UNSET'\n"), "UNSET"),
        (format!("{profile}password_file = 'absent'\n"), "config/dlqctl/absent"),
        (format!("{profile}password_command = 'echo hunter2; exit 7'\n"), "7"),
        (format!("{profile}password_command = 'yes hunter2'\n"), "limit of 1 MiB"),
        (format!("{profile}password_env = 'A'\npassword_file = 'b'\n"), "more than one"),
    ] {
        shell.write(CONFIG, &config);
        let run = shell.run(&["-b", "prod", "list"]).await.exits(2).says(says);
        assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}
