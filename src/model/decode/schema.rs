//! What the operator gives for bodies that do not describe themselves.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::avro::{Avro, SINGLE_OBJECT_MAGIC};
use super::command::{self, DecoderCommand};
use super::confluent::{self, Registry, RegistryClient, SchemaId};
use super::protobuf::{self, Protobuf};
use super::{Decoded, Format, Labels, limits};
use crate::text;

pub struct Schema(Kind);

enum Kind {
    Protobuf(Arc<Protobuf>),
    Avro { avro: Arc<Avro>, single_object_header: Vec<u8> },
    Registry(Registry),
    Command(Arc<DecoderCommand>),
}

impl Schema {
    /// Takes `.proto` files and descriptor sets. `message` may be left out if there is only one.
    pub fn protobuf(
        files: &[PathBuf],
        import_paths: &[PathBuf],
        message: Option<&str>,
    ) -> Result<Self, String> {
        let message = protobuf::from_files(files, import_paths, message)
            .map_err(|why| format!("cannot use the protobuf schema: {why}"))?;
        Ok(Self(Kind::Protobuf(message.into())))
    }

    /// Takes the bodies' schema, and the files that define the types that it refers to.
    pub fn avro(file: &Path, others: &[PathBuf]) -> Result<Self, String> {
        let others: Vec<_> = others.iter().map(|it| source_text(it)).collect::<Result<_, _>>()?;
        Self::avro_from_text(&source_text(file)?, &others)
            .map_err(|why| format!("cannot use the Avro schema {}: {why}", file.display()))
    }

    pub(super) fn avro_from_text(schema: &str, others: &[String]) -> Result<Self, String> {
        let avro = Avro::parse(schema, others)?.into();
        Ok(Self(Kind::Avro {
            avro,
            single_object_header: Avro::single_object_header(schema, others)?,
        }))
    }

    pub fn registry(client: impl RegistryClient + 'static) -> Self {
        Self(Kind::Registry(Registry::new(Box::new(client))))
    }

    /// Takes a shell command, which is started when the first body is decoded.
    pub fn command(command: &str) -> Self {
        Self(Kind::Command(DecoderCommand::new(command, command::MAX_TIME).into()))
    }

    pub(super) fn command_for(&self, labels: &Labels) -> Option<Arc<dyn Format>> {
        let Kind::Command(command) = &self.0 else { return None };
        Some(Arc::new(command.for_message(labels)))
    }

    /// Returns `None` for content that this is not meant for.
    pub(super) fn apply(
        &self,
        decoded: &Decoded,
        labels: &Labels,
    ) -> Result<Option<Decoded>, String> {
        match &self.0 {
            Kind::Protobuf(message) => {
                let message = message.as_labelled(labels).map_or_else(|| message.clone(), Arc::new);
                apply_protobuf(message, decoded).map(Some)
            }
            Kind::Avro { avro, single_object_header } => {
                apply_avro(avro, single_object_header, decoded).map(Some)
            }
            Kind::Registry(registry) => apply_registry(registry, decoded, labels),
            Kind::Command(_) => Ok(None),
        }
    }
}

/// No protobuf message starts as Confluent's framing does.
fn apply_protobuf(message: Arc<Protobuf>, decoded: &Decoded) -> Result<Decoded, String> {
    let unframed = SchemaId::split(&decoded.content).and_then(|(_, mut rest)| {
        confluent::message_indexes(&mut rest)?;
        Some(decoded.after_prefix(confluent::NAME, rest))
    });
    unframed.unwrap_or_else(|| decoded.clone()).parsed_as(message)
}

/// A bare Avro value may start with any bytes, so it is tried with and without a frame.
fn apply_avro(avro: &Arc<Avro>, header: &[u8], decoded: &Decoded) -> Result<Decoded, String> {
    let content = &decoded.content;
    if let Some(rest) = content.strip_prefix(header) {
        return decoded.after_prefix("single-object header", rest).parsed_as(avro.clone());
    }
    let framed = SchemaId::split(content).and_then(|(_, rest)| {
        decoded.after_prefix(confluent::NAME, rest).parsed_as(avro.clone()).ok()
    });
    match (decoded.clone().parsed_as(avro.clone()), framed) {
        (Ok(_), Some(_)) => {
            Err("it fits the Avro schema with and without Confluent's framing".into())
        }
        (Ok(parsed), None) | (Err(_), Some(parsed)) => Ok(parsed),
        (Err(_), None) if content.starts_with(SINGLE_OBJECT_MAGIC) => {
            Err("its fingerprint is that of another Avro schema".into())
        }
        (Err(why), None) => Err(why),
    }
}

fn apply_registry(
    registry: &Registry,
    decoded: &Decoded,
    labels: &Labels,
) -> Result<Option<Decoded>, String> {
    let mut rest = &decoded.content[..];
    let (format, payload) = match confluent::frame_in_header(labels) {
        Some(mut frame) => (registry.read_frame(&mut frame)?, decoded.clone()),
        None if SchemaId::split(rest).is_none() => return Ok(None),
        None => (registry.read_frame(&mut rest)?, decoded.after_prefix(confluent::NAME, rest)),
    };
    match format {
        Some(format) => payload.parsed_as(format).map(Some),
        None => Ok(Some(payload)),
    }
}

pub(super) fn source_text(path: &Path) -> Result<String, String> {
    text::read_file(path, limits::BYTES as u64).map_err(|error| error.message)
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let most = limits::BYTES as u64;
    match std::fs::File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= limits::BYTES => Ok(bytes),
        Ok(_) => Err(format!("{} is larger than the limit of {} MiB", path.display(), most >> 20)),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
