pub mod config;

use std::sync::Arc;

use super::{Broker, Settings};
use crate::error::{Error, Result};

pub async fn connect(_settings: &Settings) -> Result<Arc<dyn Broker>> {
    Err(Error::usage("this adapter is not written yet"))
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct RabbitMqOptions {}
