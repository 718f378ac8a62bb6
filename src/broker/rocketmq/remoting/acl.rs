//! Request signing, the same for ACL 1.0 and 2.0.

use hmac::{Hmac, KeyInit, Mac};

use super::frame::Request;

#[derive(Clone)]
pub struct Credentials {
    access_key: String,
    keyed: Hmac<sha1::Sha1>,
}

impl Credentials {
    pub fn new(access_key: &str, secret_key: &str) -> Self {
        let keyed = Hmac::new_from_slice(secret_key.as_bytes()).expect("HMAC takes any key");
        Self { access_key: access_key.to_owned(), keyed }
    }

    /// The signature covers the values in the order of their names, and then the body.
    pub(super) fn sign<'a>(&'a self, request: Request<'a>) -> Request<'a> {
        let mut request = request.text("AccessKey", &self.access_key);
        request.fields.sort_unstable_by_key(|(name, _)| *name);
        let mut digest = self.keyed.clone();
        request.fields.iter().for_each(|(_, value)| digest.update(value.as_bytes()));
        digest.update(request.body);
        let signature = base64_simd::STANDARD.encode_to_string(digest.finalize().into_bytes());
        request.text("Signature", signature)
    }
}
