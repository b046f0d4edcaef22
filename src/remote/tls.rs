//! The client's side of TLS, with the checks of libpq's `sslmode`.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use x509_cert::der::{Decode, Encode};

use super::{Address, SslMode};
use crate::error::{Result, sql_error};
use crate::scram;

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted but the server is not authenticated.
    roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

pub(super) async fn shake_hands(socket: TcpStream, to: &Address) -> Result<TlsStream<TcpStream>> {
    let failed = |cause: &dyn std::fmt::Display| {
        sql_error!(UnableToConnect, "TLS with the upstream failed: {cause}").with_hint(
            "Check ssl.mode, that ssl.root.cert signed the upstream's certificate, and that the \
             certificate has the host among its subject alternative names.",
        )
    };
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but is quick to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        roots: read_roots(to)?,
        checks_name: to.ssl_mode == SslMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| failed(&cause))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let name = ServerName::try_from(to.host.clone()).map_err(|cause| failed(&cause))?;
    let connector = TlsConnector::from(Arc::new(config));
    connector.connect(name, socket).await.map_err(|cause| failed(&cause))
}

/// As in libpq, a root certificate is checked in every mode once it is given.
fn read_roots(address: &Address) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = &address.root_certificate else {
        if address.ssl_mode >= SslMode::VerifyCa {
            let error = sql_error!(InvalidParameterValue, "this SSL mode needs a root certificate");
            return Err(error.with_hint("Give the path of its PEM file as ssl.root.cert."));
        }
        return Ok(Vec::new());
    };
    let roots =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let cause = match roots {
        Ok(roots) if !roots.is_empty() => return Ok(roots),
        Ok(_) => "it holds no certificate in PEM form".into(),
        Err(pem::Error::Io(cause)) => cause.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(sql_error!(InvalidParameterValue, "cannot use {} for TLS: {cause}", path.display())
        .with_hint("ssl.root.cert is the path of a PEM file on the machine that Freshet runs on."))
}

/// Returns what binds a login to the server's certificate.
pub(super) fn end_point_hash(stream: &TlsStream<TcpStream>) -> Option<Vec<u8>> {
    scram::end_point_hash(stream.get_ref().1.peer_certificates()?.first()?)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.roots.is_empty() {
            return Ok(ServerCertVerified::assertion());
        }
        let certificate = ParsedCertificate::try_from(end_entity)?;
        // libpq accepts a self-signed certificate as its own root, which webpki refuses.
        if !self.roots.contains(end_entity) {
            let (mut roots, algorithms) = (RootCertStore::empty(), self.algorithms.all);
            roots.add_parsable_certificates(self.roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                &roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_name {
            verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // rustls would refuse a certificate of X.509 version 1, even if it need not be verified.
        let key = x509_cert::Certificate::from_der(certificate)
            .and_then(|parsed| parsed.tbs_certificate().subject_public_key_info().to_der())
            .map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
