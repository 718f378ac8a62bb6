//! The wire types that plain JSON loses, as a tree beside the values.
//!
//! A node is a type's name; or an object, by field name or array position, of those children that
//! need a node; or `[tag, node]` for a type that only one broker has.

use std::collections::HashMap;

use super::json::FEW_FIELDS;
use crate::model::{Fields, JsonOut, Value};

fn name_of(value: &Value) -> Option<&'static str> {
    Some(match value {
        Value::I8(_) => "i8",
        Value::U8(_) => "u8",
        Value::I16(_) => "i16",
        Value::U16(_) => "u16",
        Value::I32(_) => "i32",
        Value::U32(_) => "u32",
        Value::U64(_) => "u64",
        Value::F32(_) => "f32",
        // Whole numbers need the type too, because JSON tools rewrite them without their point.
        Value::F64(n) if !n.is_finite() || n.fract() == 0.0 => "f64",
        Value::Decimal { .. } => "decimal",
        Value::Timestamp(_) => "timestamp",
        Value::Bytes(_) => "bytes",
        _ => return None,
    })
}

fn needs_node(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(needs_node),
        Value::Table(fields) => are_needed(fields),
        Value::Tagged(..) => true,
        scalar => name_of(scalar).is_some(),
    }
}

pub fn are_needed(fields: &Fields) -> bool {
    fields.iter().any(|(_, value)| needs_node(value))
}

pub fn write(fields: &Fields, out: &mut JsonOut<'_>) {
    children(fields.iter(), out);
}

fn children<'a>(all: impl Iterator<Item = (impl AsRef<str>, &'a Value)>, out: &mut JsonOut<'_>) {
    out.raw("{");
    for (key, value) in all.filter(|(_, value)| needs_node(value)) {
        node(value, out.field(key.as_ref()));
    }
    out.raw("}");
}

fn node(value: &Value, out: &mut JsonOut<'_>) {
    match value {
        Value::Array(items) => children((0..).map(|at: u32| at.to_string()).zip(items), out),
        Value::Table(fields) => write(fields, out),
        Value::Tagged(tag, inner) => {
            out.raw("[");
            out.text(tag);
            out.raw(",");
            node(inner, out);
            out.raw("]");
        }
        Value::F32(n) if n.is_nan() => out.word(&format!("f32:{:x}", n.to_bits())),
        Value::F64(n) if n.is_nan() => out.word(&format!("f64:{:x}", n.to_bits())),
        scalar => match name_of(scalar) {
            Some(name) => out.word(name),
            None => out.raw("null"),
        },
    }
}

/// Gives values their types back. A value that was edited and no longer fits its type keeps the
/// type that JSON implies. Fails if `types` names an unknown type.
pub fn restore(fields: &mut Fields, types: &Fields) -> Result<(), String> {
    let many: Option<HashMap<_, _>> = (types.len() > FEW_FIELDS).then(|| types.iter().collect());
    for (name, value) in &mut fields.0 {
        let node = match &many {
            Some(by_name) => by_name.get(&**name).copied(),
            None => types.get(name),
        };
        if let Some(node) = node {
            restore_value(value, node)?;
        }
    }
    Ok(())
}

fn restore_value(value: &mut Value, node: &Value) -> Result<(), String> {
    let unknown = || format!("the envelope names an unknown type: {:.40}", node.to_text());
    match (node, &mut *value) {
        (Value::Text(name), _) => {
            if let Some(typed) = convert(value, name).map_err(|UnknownType| unknown())? {
                *value = typed;
            }
        }
        (Value::Table(types), Value::Table(fields)) => restore(fields, types)?,
        (Value::Table(types), Value::Array(items)) => {
            for (position, node) in types.iter() {
                if let Some(item) = position.parse().ok().and_then(|at: usize| items.get_mut(at)) {
                    restore_value(item, node)?;
                }
            }
        }
        (Value::Table(_) | Value::Null, _) => {}
        (Value::Array(pair), _) => {
            let [Value::Text(tag), inner] = &pair[..] else { return Err(unknown()) };
            restore_value(value, inner)?;
            *value = Value::tagged(tag, std::mem::replace(value, Value::Null));
        }
        _ => return Err(unknown()),
    }
    Ok(())
}

struct UnknownType;

/// Converts `value` to the type called `name`. Returns `None` if the value does not fit that type.
fn convert(value: &Value, name: &str) -> Result<Option<Value>, UnknownType> {
    Ok(match name {
        "i8" => integer(value).map(Value::I8),
        "u8" => integer(value).map(Value::U8),
        "i16" => integer(value).map(Value::I16),
        "u16" => integer(value).map(Value::U16),
        "i32" => integer(value).map(Value::I32),
        "u32" => integer(value).map(Value::U32),
        "u64" => integer(value).map(Value::U64),
        "timestamp" => integer(value).map(Value::Timestamp),
        // The digits are parsed again, since narrowing a double would round twice.
        "f32" => value.to_text().parse().ok().map(Value::F32),
        "f64" => value.to_text().parse().ok().map(Value::F64),
        "decimal" => decimal(&value.to_text()),
        "bytes" => value
            .as_str()
            .and_then(|text| base64_simd::STANDARD.decode_to_vec(text).ok())
            .map(Value::Bytes),
        _ => return not_a_number(value, name),
    })
}

/// Converts to a type such as `f64:7ff8000000000000`, whose name carries the bits of a NaN.
fn not_a_number(value: &Value, name: &str) -> Result<Option<Value>, UnknownType> {
    let (width, bits) = name.split_once(':').ok_or(UnknownType)?;
    let nan = match width {
        "f32" | "f64" if value.as_str() != Some("NaN") => return convert(value, width),
        "f32" => u32::from_str_radix(bits, 16).map(f32::from_bits).map(Value::F32),
        "f64" => u64::from_str_radix(bits, 16).map(f64::from_bits).map(Value::F64),
        _ => return Err(UnknownType),
    };
    nan.map(Some).map_err(|_| UnknownType)
}

fn integer<T: TryFrom<i64> + TryFrom<u64>>(value: &Value) -> Option<T> {
    match *value {
        Value::I64(n) => n.try_into().ok(),
        Value::U64(n) => n.try_into().ok(),
        Value::F64(n) => exact_integer(n)?.try_into().ok(),
        Value::Text(ref text) => match text.parse::<u64>() {
            Ok(n) => n.try_into().ok(),
            Err(_) => text.parse::<i64>().ok()?.try_into().ok(),
        },
        _ => None,
    }
}

/// A larger double may have been rounded.
pub fn exact_integer(n: f64) -> Option<i64> {
    const LARGEST: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    (n.abs() < LARGEST && (n as i64 as f64).to_bits() == n.to_bits()).then_some(n as i64)
}

/// Takes `17.0` for 17. A double that was whole from the start has an entry in the tree of types.
pub fn restore_integers(value: &mut Value) {
    match value {
        Value::F64(n) => *value = exact_integer(*n).map_or(Value::F64(*n), Value::I64),
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Table(fields) => fields.0.iter_mut().for_each(|(_, value)| restore_integers(value)),
        _ => {}
    }
}

fn decimal(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{fraction}").parse().ok()?;
    Some(Value::Decimal { scale: fraction.len().try_into().ok()?, digits })
}
