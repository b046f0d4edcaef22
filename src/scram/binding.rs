//! The channel binding `tls-server-end-point` (RFC 5929).

use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use x509_cert::der::Decode;
use x509_cert::{AlgorithmIdentifier, Certificate};

const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const SHA1: &str = "1.3.14.3.2.26";

/// Returns the hash of a certificate by the function with which it was signed, or by SHA-256 in
/// place of MD5 and SHA-1. A signature without such a function, as Ed25519's, gives no binding.
pub fn end_point_hash(der: &[u8]) -> Option<Vec<u8>> {
    let certificate = Certificate::from_der(der).ok()?;
    let signature = certificate.signature_algorithm();
    let mut algorithm = signature.oid.to_string();
    if algorithm == RSA_PSS {
        // The function is the parameter with the tag 0, which is left out for SHA-1.
        algorithm = match signature.parameters.as_ref()?.value() {
            [0xA0, length, rest @ ..] => {
                let function = AlgorithmIdentifier::from_der(rest.get(..usize::from(*length))?);
                function.ok()?.oid.to_string()
            }
            _ => SHA1.into(),
        };
    }
    // Each function has an OID of its own, one with RSA and one with ECDSA.
    Some(match &*algorithm {
        SHA1 | "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" => {
            Sha256::digest(der).to_vec()
        }
        "2.16.840.1.101.3.4.2.4" | "1.2.840.113549.1.1.14" | "1.2.840.10045.4.3.1" => {
            Sha224::digest(der).to_vec()
        }
        "2.16.840.1.101.3.4.2.1" | "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" => {
            Sha256::digest(der).to_vec()
        }
        "2.16.840.1.101.3.4.2.2" | "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => {
            Sha384::digest(der).to_vec()
        }
        "2.16.840.1.101.3.4.2.3" | "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => {
            Sha512::digest(der).to_vec()
        }
        _ => return None,
    })
}
