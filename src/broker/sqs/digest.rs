//! The MD5 digests with which SQS acknowledges what it was sent and vouches for what it hands out.

use std::collections::HashMap;

use aws_sdk_sqs::types::MessageAttributeValue;
use md5::{Digest, Md5};

pub type Attributes = HashMap<String, MessageAttributeValue>;

/// Whether the digests that SQS gave fit. One that it left out counts as fitting.
pub fn fits(body: &str, attributes: &Attributes, digests: [Option<&str>; 2]) -> bool {
    let [of_body, of_attributes] = digests.map(|hex| hex.filter(|hex| !hex.is_empty()));
    let equal = |hex: &str, digest: Md5| {
        u128::from_str_radix(hex, 16) == Ok(u128::from_be_bytes(digest.finalize().into()))
    };
    of_body.is_none_or(|hex| equal(hex, Md5::new_with_prefix(body)))
        && of_attributes.is_none_or(|hex| equal(hex, digest_of(attributes)))
}

/// Returns the bytes of an attribute's value, whether that is binary or text.
pub fn payload(attribute: &MessageAttributeValue) -> &[u8] {
    match &attribute.binary_value {
        Some(bytes) => bytes.as_ref(),
        None => attribute.string_value().unwrap_or_default().as_bytes(),
    }
}

fn digest_of(attributes: &Attributes) -> Md5 {
    let mut sorted: Vec<_> = attributes.iter().collect();
    sorted.sort_unstable_by_key(|(name, _)| *name);
    let mut digest = Md5::new();
    let part = |digest: &mut Md5, bytes: &[u8]| {
        digest.update((bytes.len() as u32).to_be_bytes());
        digest.update(bytes);
    };
    for (name, attribute) in sorted {
        part(&mut digest, name.as_bytes());
        part(&mut digest, attribute.data_type.as_bytes());
        digest.update([if attribute.binary_value.is_some() { 2 } else { 1 }]);
        part(&mut digest, payload(attribute));
    }
    digest
}
