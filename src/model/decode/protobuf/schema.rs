//! Compiling protobuf schemas, from the operator's files or a registry's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use prost_reflect::prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, UninterpretedOption};
use prost_reflect::{DescriptorPool, FileDescriptor, MessageDescriptor};
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::Protobuf;
use crate::model::decode::schema::{read_file, source_text};

const MAX_NAMES_SHOWN: usize = 10;

/// Compiles `.proto` files and descriptor sets, and returns the message called `name`.
pub fn from_files(
    files: &[PathBuf],
    import_paths: &[PathBuf],
    name: Option<&str>,
) -> Result<Protobuf, String> {
    let (sources, sets): (Vec<_>, Vec<_>) = files
        .iter()
        .partition(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("proto")));
    let mut pool = compile(&sources, import_paths)?;
    for path in sets {
        pool.decode_file_descriptor_set(&read_file(path)?[..]).map_err(|error| {
            format!(
                "{} is not a .proto file, or a descriptor set from protoc --include_imports: {error}",
                path.display()
            )
        })?;
    }
    find_message(&pool, name).map(Protobuf)
}

fn compile(sources: &[&PathBuf], import_paths: &[PathBuf]) -> Result<DescriptorPool, String> {
    let absolute = |path: &PathBuf| {
        path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    let sources: Vec<_> = sources.iter().copied().map(absolute).collect::<Result<_, _>>()?;
    let mut roots: Vec<_> = import_paths.iter().map(absolute).collect::<Result<_, _>>()?;
    for source in &sources {
        if !roots.iter().any(|root| source.starts_with(root)) {
            roots.extend(root_of(source)?);
        }
    }
    let mut files = ChainFileResolver::new();
    files.add(Roots(roots));
    files.add(GoogleFileResolver::new());
    let mut compiler = Compiler::with_file_resolver(files);
    let compiled = compiler.open_files(&sources).map(|compiler| compiler.descriptor_pool());
    compiled.map_err(|error| {
        let advice = if error.is_file_not_found() { "; give its root in --proto-path" } else { "" };
        // Only the debug form has the file and the line.
        format!("{error:?}{advice}")
    })
}

/// The folders that imports start from. The compiler's own reader refuses a byte order mark.
struct Roots(Vec<PathBuf>);

impl Roots {
    fn find(&self, name: &str) -> Option<PathBuf> {
        self.0.iter().map(|root| root.join(name)).find(|path| path.is_file())
    }
}

impl FileResolver for Roots {
    /// A name that leads to another file in an earlier root is not this file's.
    fn resolve_path(&self, path: &Path) -> Option<String> {
        let mut names = self.0.iter().filter_map(|root| path.strip_prefix(root).ok()?.to_str());
        names.find(|name| self.find(name).is_some_and(|found| found == path)).map(str::to_owned)
    }

    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let path = self.find(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        File::from_source(name, &source_text(&path).map_err(protox::Error::new)?)
    }
}

/// Returns the directory that a file's imports start from: the nearest above it that has them all.
fn root_of(source: &Path) -> Result<Option<PathBuf>, String> {
    let parsed = File::from_source("", &source_text(source)?).ok();
    let imports = parsed.iter().flat_map(|file| &file.file_descriptor_proto().dependency);
    let imports: Vec<_> = imports.filter(|name| !name.starts_with("google/protobuf/")).collect();
    let has_imports = |root: &&Path| imports.iter().all(|name| root.join(name).is_file());
    Ok(source.ancestors().skip(1).find(has_imports).or(source.parent()).map(Path::to_owned))
}

/// A name needs no package if only one message has it. No name is needed if only one is outermost.
fn find_message(pool: &DescriptorPool, name: Option<&str>) -> Result<MessageDescriptor, String> {
    if let Some(exact) = name.and_then(|name| pool.get_message_by_name(name)) {
        return Ok(exact);
    }
    let is_own =
        |it: &MessageDescriptor| !it.is_map_entry() && it.package_name() != "google.protobuf";
    let own: Vec<_> = pool.all_messages().filter(is_own).collect();
    let matches = |message: &&MessageDescriptor| match name {
        Some(name) => message.full_name().ends_with(&format!(".{name}")),
        None => message.parent_message().is_none(),
    };
    let found: Vec<_> = own.iter().filter(matches).collect();
    let (problem, choices) = match (&found[..], name) {
        ([only], _) => return Ok((*only).clone()),
        ([], Some(name)) => (format!("the schema has no message {name:?}"), own.iter().collect()),
        _ => ("give the message's full name in --proto-message".to_owned(), found),
    };
    let mut names: Vec<&str> = choices.iter().map(|message| message.full_name()).collect();
    if names.len() > MAX_NAMES_SHOWN {
        names.splice(MAX_NAMES_SHOWN.., ["…"]);
    }
    Err(format!("{problem}; it has [{}]", names.join(", ")))
}

/// A registry's schema, compiled.
pub struct ProtoFile(FileDescriptor);

impl ProtoFile {
    /// Compiles `schema` with the files that it refers to, which are given by their import names.
    pub fn compile(schema: &str, imports: &[(String, String)]) -> Result<Self, String> {
        const MAIN: &str = "registered-schema.proto";
        let mut files = ChainFileResolver::new();
        files.add(GoogleFileResolver::new());
        let main = (MAIN.to_owned(), schema.to_owned());
        files.add(Registered(imports.iter().cloned().chain([main]).collect()));
        let mut compiler = Compiler::with_file_resolver(files);
        compiler.open_file(MAIN).map_err(|error| error.to_string())?;
        let file = compiler.descriptor_pool().get_file_by_name(MAIN);
        file.map(Self).ok_or_else(|| "it is empty".to_owned())
    }

    /// Returns the message at these positions: one in the file, then one in each enclosing message.
    pub fn message_at(&self, indexes: &[usize]) -> Option<Protobuf> {
        let (first, rest) = indexes.split_first()?;
        let outermost = self.0.messages().nth(*first)?;
        let inner = |outer: MessageDescriptor, index: &usize| outer.child_messages().nth(*index);
        rest.iter().try_fold(outermost, inner).filter(|it| !it.is_map_entry()).map(Protobuf)
    }
}

struct Registered(HashMap<String, String>);

impl FileResolver for Registered {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let known = self.0.get(name).cloned().or_else(|| built_in(name));
        let source = known.ok_or_else(|| protox::Error::file_not_found(name))?;
        // Some clients register a descriptor in base64, and some registries hand it back so.
        let serialized = base64_simd::STANDARD.decode_to_vec(&source).ok();
        let mut file = match serialized.and_then(|it| FileDescriptorProto::decode(&it[..]).ok()) {
            Some(file) => file,
            None => {
                let mut file = File::from_source(name, &source)?.file_descriptor_proto().clone();
                file.message_type.iter_mut().for_each(simplify);
                file
            }
        };
        file.enum_type.iter_mut().for_each(simplify_enum);
        file.name = Some(name.to_owned());
        (file.options, file.source_code_info, file.service) = (None, None, Vec::new());
        Ok(File::from_file_descriptor_proto(file))
    }
}

/// Confluent's clients register no reference to these files, which they expect every reader to have.
fn built_in(name: &str) -> Option<String> {
    let (package, message) = match name {
        "confluent/type/decimal.proto" | "confluent/types/decimal.proto" => {
            ("confluent", "Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }")
        }
        "google/type/date.proto" => {
            ("google", "Date { int32 year = 1; int32 month = 2; int32 day = 3; }")
        }
        "google/type/timeofday.proto" => (
            "google",
            "TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
        ),
        "google/type/money.proto" => {
            ("google", "Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }")
        }
        "google/type/latlng.proto" => {
            ("google", "LatLng { double latitude = 1; double longitude = 2; }")
        }
        // The rest are imported for their options, which are dropped, or else fail by a type's name.
        _ if name.starts_with("confluent/") || name.starts_with("google/type/") => {
            return Some(r#"syntax = "proto3";"#.to_owned());
        }
        _ => return None,
    };
    Some(format!(r#"syntax = "proto3"; package {package}.type; message {message}"#))
}

/// Custom options do not affect the bytes, and their definitions may not be in the registry.
fn drop_custom(options: Option<&mut Vec<UninterpretedOption>>) {
    if let Some(options) = options {
        options.retain(|option| !option.name.iter().any(|part| part.is_extension));
    }
}

fn simplify_enum(choices: &mut prost_reflect::prost_types::EnumDescriptorProto) {
    drop_custom(choices.options.as_mut().map(|it| &mut it.uninterpreted_option));
    choices.value.iter_mut().for_each(|value| value.options = None);
}

fn simplify(message: &mut DescriptorProto) {
    drop_custom(message.options.as_mut().map(|it| &mut it.uninterpreted_option));
    for field in &mut message.field {
        drop_custom(field.options.as_mut().map(|it| &mut it.uninterpreted_option));
    }
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.enum_type.iter_mut().for_each(simplify_enum);
    message.nested_type.iter_mut().for_each(simplify);
    // Message indexes count what the text declares, and the parser has added a type for each map.
    message.nested_type.sort_by_key(|it| it.options.as_ref().is_some_and(|it| it.map_entry()));
}
