//! The members of a cluster. Each has a self-signed certificate, which the others pin.

use std::time::{Duration, SystemTime};

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tallix_mpc::Protocol;
use zeroize::Zeroizing;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub certificate_pem: String,
    pub(crate) certificate_der: Vec<u8>,
}

impl Member {
    pub fn new(name: &str, certificate_pem: String) -> Result<Self, String> {
        Self::check_name(name)?;
        let der = CertificateDer::from_pem_slice(certificate_pem.as_bytes())
            .map_err(|_| "it holds no certificate in PEM form")?;
        Ok(Self {
            name: name.into(),
            certificate_der: der.to_vec(),
            certificate_pem,
        })
    }

    /// A name is a label of a host name, so it is safe in a certificate, a file name, a log and a metric.
    fn check_name(name: &str) -> Result<(), String> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let is_label = name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(is_allowed)
            && !name.ends_with('-');
        is_label.then_some(()).ok_or_else(|| {
            format!("{name:?} is no valid name: use up to 63 of a-z, 0-9 and -, from a letter to a letter or digit")
        })
    }

    pub fn has_certificate(&self, der: &[u8]) -> bool {
        self.certificate_der == der
    }

    pub(crate) fn resembles(&self, other: &Self) -> bool {
        self.name == other.name || self.certificate_der == other.certificate_der
    }
}

/// A member with its private key.
#[derive(Clone)]
pub struct Credentials {
    pub member: Member,
    pub key_pem: Zeroizing<String>,
}

impl Credentials {
    /// A new key, with a certificate that is valid from yesterday, to allow for clocks that differ.
    pub fn generate(name: &str, days: u16) -> Result<Self, String> {
        const DAY: Duration = Duration::from_secs(86_400);
        Member::check_name(name)?;
        let generate = || {
            let (key, mut parameters) = (
                rcgen::KeyPair::generate()?,
                rcgen::CertificateParams::new([name.to_owned()])?,
            );
            parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
            (parameters.not_before, parameters.not_after) = (
                (SystemTime::now() - DAY).into(),
                (SystemTime::now() + DAY * days.into()).into(),
            );
            Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
        };
        let (certificate, key) = generate().map_err(|error: rcgen::Error| error.to_string())?;
        Ok(Self {
            member: Member::new(name, certificate)?,
            key_pem: key.into(),
        })
    }
}

/// A party or a dealer.
#[derive(Clone, Debug)]
pub struct Server {
    pub member: Member,
    /// `host:port`.
    pub address: String,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub protocol: Protocol,
    /// The evaluators and then the helper.
    pub parties: Vec<Server>,
    pub clients: Vec<Member>,
}

impl Cluster {
    pub fn name(&self, party: usize) -> &str {
        &self.parties[party].member.name
    }

    /// Of what all parties must agree on. Addresses may differ between them, and so may the lists of clients.
    pub fn digest(&self) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_derive_key("tallix cluster");
        hasher.update(blake3::hash(self.protocol.to_string().as_bytes()).as_bytes());
        for party in &self.parties {
            hasher.update(blake3::hash(&party.member.certificate_der).as_bytes());
        }
        hasher.finalize().into()
    }
}
