//! Which servers `ctl` believes over HTTPS.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use miette::IntoDiagnostic;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme,
    StreamOwned,
};
use stigma_config::Argument;
use stigma_core::os::read_file;
use stigma_platform::text::decode_pem;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, TcpConnector, Transport,
    TransportAdapter,
};

use crate::net::system_tls;

/// An agent that trusts the certificates in these files, or with none the system's authorities.
pub(super) fn agent(config: ConfigBuilder<AgentScope>, files: &[PathBuf]) -> miette::Result<Agent> {
    if files.is_empty() {
        return Ok(config.tls_config(system_tls()).build().new_agent());
    }
    let provider = Arc::new(default_provider());
    let mut pinned = Vec::new();
    let mut roots = RootCertStore::empty();
    for path in files {
        let refused = |why: &str| {
            let help = "name a PEM file with the server's authority, or with its own certificate";
            Argument { flag: "--cacert", text: &path.to_string_lossy() }.error(why, help)
        };
        let pem = read_file(path).and_then(|bytes| decode_pem(&bytes));
        let pem = pem.map_err(|error| refused(&format!("cannot read {path:?}: {error}")))?;
        let found: Vec<_> =
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().unwrap_or_default();
        if found.is_empty() || found.iter().any(|certificate| roots.add(certificate.clone()).is_err()) {
            Err(refused(&format!("{path:?} holds no certificate in PEM, or a damaged one")))?;
        }
        pinned.extend(found);
    }
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    let verifier = Arc::new(PinningVerifier { pinned, chains: chains.into_diagnostic()? });
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let tls =
        tls.into_diagnostic()?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    let connector = TcpConnector::default().chain(TlsConnector(Arc::new(tls)));
    Ok(Agent::with_parts(config.build(), connector, DefaultResolver::default()))
}

/// Takes a server that a trusted authority vouches for by name, or that shows a trusted certificate itself. The one that a
/// server makes for itself has no host's name in it, and so could never pass as the first kind.
#[derive(Debug)]
struct PinningVerifier {
    pinned: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for PinningVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // Dates are checked before all else, and hold for both kinds.
            verdict @ Err(rustls::Error::InvalidCertificate(
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
            )) => verdict,
            Err(_) if self.pinned.iter().any(|it| it == certificate) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// Adds TLS to a connection. It is needed because ureq's own connector takes no custom verifier.
#[derive(Debug)]
struct TlsConnector(Arc<ClientConfig>);

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, TlsTransport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        tcp: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let tcp = match tcp {
            Some(tcp) if details.needs_tls() => tcp,
            plain => return Ok(plain.map(Either::A)),
        };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name =
            ServerName::try_from(host).map_err(|_| ureq::Error::Tls("the host's name is malformed"))?;
        let mut socket = TransportAdapter::new(tcp.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        let mut connection = ClientConnection::new(self.0.clone(), name)?;
        connection.complete_io(&mut socket)?;
        let buffers =
            LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(TlsTransport { stream: StreamOwned::new(connection, socket), buffers })))
    }
}

struct TlsTransport {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for TlsTransport {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("TlsTransport").finish_non_exhaustive()
    }
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, bytes: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..bytes])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let bytes = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(bytes);
        Ok(bytes > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
