//! TLS, as a layer that turns bytes into other bytes. After the handshake it never touches the
//! socket, so timeouts and interrupts work the same with it as without.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::{BufMut, BytesMut};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::backends::Encryption;
use crate::error::{Error, Result, sql_error};
use crate::scram;
use crate::sync::Mutex;

/// The server's certificate and key.
pub struct Tls {
    pub config: Arc<ServerConfig>,
    /// Binds a login to this certificate.
    pub(super) end_point_hash: Option<Vec<u8>>,
}

impl Tls {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        let pem = std::fs::read(certificate).map_err(|cause| unusable(certificate, cause))?;
        let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|cause| unusable(certificate, cause))?;
        let own = chain.first().ok_or_else(|| unusable(certificate, "no PEM certificate found"))?;
        let certified_key = Certificate::from_der(own)
            .and_then(|parsed| parsed.tbs_certificate().subject_public_key_info().to_der())
            .map_err(|cause| unusable(certificate, cause))?;
        let end_point_hash = scram::end_point_hash(own);
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause))?;
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, but is quick to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let secret =
            provider.key_provider.load_private_key(secret).map_err(|cause| unusable(key, cause))?;
        // The same check in rustls 0.23 refuses a certificate of X.509 version 1, which libpq takes.
        if secret.public_key().is_some_and(|public| public[..] != certified_key[..]) {
            return Err(unusable(key, format!("it is not the key of {}", certificate.display())));
        }
        let resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, secret)));
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| unusable(key, cause))?
            .with_no_client_auth()
            .with_cert_resolver(resolver);
        Ok(Self { config: Arc::new(config), end_point_hash })
    }
}

fn unusable(file: &Path, cause: impl Display) -> Error {
    sql_error!(IoError, "cannot use {} for TLS: {cause}", file.display())
}

/// One connection's encryption. Until a handshake it leaves bytes as they are.
#[derive(Default)]
pub struct Cipher(OnceLock<Mutex<ServerConnection>>);

impl Cipher {
    pub fn is_active(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn describe(&self) -> Option<Encryption> {
        let suite = self.0.get()?.lock().negotiated_cipher_suite()?;
        let version = if suite.tls13().is_some() { "TLSv1.3" } else { "TLSv1.2" };
        let cipher = suite.suite().as_str()?;
        Some(Encryption { version, cipher, bits: if cipher.contains("_128_") { 128 } else { 256 } })
    }

    pub fn shake_hands(&self, tls: &Tls, mut socket: &TcpStream) -> io::Result<()> {
        let mut connection = ServerConnection::new(tls.config.clone()).map_err(io::Error::other)?;
        while connection.is_handshaking() {
            connection.complete_io(&mut socket)?;
        }
        // The outbox bounds what is sealed at once.
        connection.set_buffer_limit(None);
        self.0.get_or_init(|| Mutex::new(connection));
        Ok(())
    }

    /// Makes the next [`Self::seal`] end with close_notify. Returns false without TLS.
    pub fn close(&self) -> bool {
        self.0.get().map(|connection| connection.lock().send_close_notify()).is_some()
    }

    /// Replaces what is to be sent by what goes on the wire.
    pub fn seal(&self, outbox: &mut Vec<u8>) -> io::Result<()> {
        let Some(mut connection) = self.0.get().map(Mutex::lock) else { return Ok(()) };
        let written = connection.writer().write_all(outbox);
        outbox.clear();
        while connection.wants_write() {
            connection.write_tls(outbox)?;
        }
        written
    }

    /// Appends to `plain` all that can be read now that `received` has come.
    pub fn open(&self, mut received: &[u8], plain: &mut BytesMut) -> io::Result<()> {
        let Some(mut connection) = self.0.get().map(Mutex::lock) else {
            plain.extend_from_slice(received);
            return Ok(());
        };
        loop {
            let state = connection.process_new_packets().map_err(io::Error::other)?;
            let mut readable = connection.reader().take(state.plaintext_bytes_to_read() as u64);
            io::copy(&mut readable, &mut (&mut *plain).writer())?;
            if received.is_empty() || state.peer_has_closed() {
                return Ok(());
            }
            if connection.read_tls(&mut received)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
